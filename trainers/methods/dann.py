"""DANN, or RevGrad (Ganin and Lempitsky, 2015): features that hide their domain."""

from typing import ClassVar, Literal

from trainers.data.batches import Batch
from trainers.engine.group import Terms
from trainers.losses.adversarial import ramp
from trainers.losses.classification import cross_entropy
from trainers.methods.base import logits
from trainers.methods.reversal import Reversal, ReversalSettings
from trainers.section import Weight


class DannSettings(ReversalSettings):
    name: Literal["dann"] = "dann"
    adversarial_weight: Weight = 1.0
    """The weight of the domain loss."""

    defaults: ClassVar = {
        "model": {"name": "lenet"},
        "optim": {"name": "sgd", "lr": 0.01, "schedule": "anneal"},
        "train": {"batch_size": 64, "iterations": 50_000},
    }


class Dann(Reversal[DannSettings]):
    Settings = DannSettings

    def step(self, batch: Batch) -> Terms:
        features = self.encoder(batch.source)
        classification = cross_entropy(logits(self.heads, features), batch.labels)
        if not self.settings.adversarial_weight:
            return self.update_jointly(classification)
        source, target = self.settings.aligned(self.heads, features), self.aligned(batch.target)
        # DANN averages over both batches, where the other methods add the two means.
        domain = self.domain_loss(source, target, ramp(self.group.progress)) / 2
        return self.update_jointly(classification, domain)

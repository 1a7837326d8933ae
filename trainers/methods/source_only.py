"""The control: a classifier that never sees the target."""

from typing import ClassVar, Literal

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Method, MethodSettings, logits


class SourceOnlySettings(MethodSettings):
    name: Literal["source_only"] = "source_only"

    defaults: ClassVar = {
        "model": {"name": "famcd"},
        "optim": {"name": "adam", "lr": 2e-4, "beta1": 0.5},
        "train": {"batch_size": 512, "epochs": 20},
    }


class SourceOnly(Method[SourceOnlySettings]):
    Settings = SourceOnlySettings
    extendable = supports_cuda_graph = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.encoder, self.heads = group.encoder(), group.heads()
        self.optimizer = group.optimizer(self.encoder, *self.heads)

    def step(self, batch: Batch) -> Terms:
        loss = cross_entropy(logits(self.heads, self.encoder(batch.source)), batch.labels)
        self.group.update(loss, self.optimizer)
        return {"loss": loss, "classification_loss": loss}

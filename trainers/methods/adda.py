"""ADDA (Tzeng et al., 2017): a copy of the source network learns to fool a discriminator."""

from typing import ClassVar, Literal

import torch
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses import adversarial
from trainers.methods.base import Phase, mean_prediction
from trainers.methods.two_encoders import TwoEncoders, TwoEncoderSettings, pretraining_stage


class FrozenSourceSettings(TwoEncoderSettings):
    align_on: Literal["features", "logits"] = "logits"
    """What the discriminator reads. With `logits` the classifier's copy adapts too."""
    align_features: bool = True
    """Without it the run ends when the source training does."""


class AddaSettings(FrozenSourceSettings):
    name: Literal["adda"] = "adda"

    defaults: ClassVar = {
        "model": {"name": "lenet"},
        "optim": {"name": "adam", "lr": 2e-4, "beta1": 0.5},
        "train": {"batch_size": 128, "iterations": 10_000},
    }


class FrozenSource[S: FrozenSourceSettings](TwoEncoders[S]):
    """Implements ADDA's procedure, with which CyCADA ends."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.target_heads = group.heads(name="target_head")
        adapted_heads = self.target_heads if self.settings.align_on == "logits" else []
        self.target_optimizer = group.optimizer(self.target_encoder, *adapted_heads)

    def phases(self) -> list[Phase]:
        adaptation = [Phase("adapt", self.group.iterations, self.step)]
        return [self.pretraining(), *(adaptation if self.settings.align_features else [])]

    def start_adapting(self) -> None:
        super().start_adapting()
        self.target_heads[0].copy_from(self.heads[0])

    def step(self, batch: Batch) -> Terms:
        if not self.adapting:
            self.start_adapting()
        # In training mode, or dropout and batch norm alone would give the domains away.
        with torch.no_grad():
            source = self.settings.aligned(self.heads, self.encoder(self.source_images(batch)))
        target = self.settings.aligned(self.target_heads, self.target_encoder(batch.target))
        terms = self.train_discriminator(source, target)
        loss = adversarial.fooling_loss(self.discriminator(target))
        self.group.update(loss, self.target_optimizer, only=self.may_adapt(terms))
        return terms | {"loss": loss}

    def may_adapt(self, terms: Terms) -> Tensor | None:
        """Tells which runs' target networks take this step. None means all."""
        return None

    def classify(self, features: Tensor) -> Tensor:
        return mean_prediction(self.target_heads if self.adapting else self.heads, features)


class Adda(FrozenSource[AddaSettings]):
    Settings = AddaSettings
    stages = (pretraining_stage("align_features"),)

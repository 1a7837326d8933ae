"""FAMCD (Pulakurthi et al., 2022): MCD whose first step also aligns features and classes."""

from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Terms
from trainers.losses.discrepancy import class_balance_loss, feature_alignment_loss
from trainers.methods.base import logits
from trainers.methods.three_steps import ThreeSteps, ThreeStepSettings
from trainers.section import Weight


class FamcdSettings(ThreeStepSettings):
    name: Literal["famcd"] = "famcd"
    lambda_fa: Weight = 0.25
    """The weight of the feature alignment loss."""
    lambda_h: Weight = 0.5
    """The weight of the entropy loss."""
    heads: int = Field(2, ge=2)

    defaults: ClassVar = {
        "model": {"name": "famcd"},
        "optim": {"name": "adam", "lr": 2e-4, "beta1": 0.5},
        "train": {"batch_size": 512, "epochs": 20},
    }
    scalars: ClassVar = ("lambda_fa", "lambda_h")


class Famcd(ThreeSteps[FamcdSettings]):
    Settings = FamcdSettings

    def head_count(self) -> int:
        return self.settings.heads

    def first_step_terms(self, batch: Batch, source: Tensor) -> Terms:
        """Returns the terms of Eq. 1."""
        terms = super().first_step_terms(batch, source)
        if not (self.settings.lambda_fa or self.settings.lambda_h):
            return terms
        loss, target = terms["loss"], self.encoder(batch.target)
        if self.settings.lambda_fa:
            terms["alignment_loss"] = feature_alignment_loss(source, target)
            loss = loss + self.group.scalar("lambda_fa") * terms["alignment_loss"]
        if self.settings.lambda_h:
            terms["entropy_loss"] = class_balance_loss(logits(self.heads, target))
            loss = loss + self.group.scalar("lambda_h") * terms["entropy_loss"]
        return terms | {"loss": loss}

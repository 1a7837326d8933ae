"""CyCADA (Hoffman et al., 2018): redraws the source in the target's style, then runs ADDA."""

from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from sweeper.errors import BadSetting
from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.methods.adda import FrozenSource, FrozenSourceSettings
from trainers.methods.base import Phase, Stage, method_keys
from trainers.methods.cycada.translation import Translation, TranslationSettings
from trainers.methods.two_encoders import pretraining_stage
from trainers.models.backbones import Backbone
from trainers.models.base import Network
from trainers.section import Fraction, Weight


class CycadaSettings(FrozenSourceSettings, TranslationSettings):
    name: Literal["cycada"] = "cycada"
    translation_length: Weight = 1.0
    """The length of the pixel phase, as a multiple of the adaptation's. 0 translates nothing."""
    pretrain_length: float = Field(0.5, gt=0)
    """The length of the training on translated images, as a multiple of the adaptation's."""
    pretrain_lr: float = Field(1e-4, gt=0)
    """Of its Adam optimiser."""
    pretrain_weight_decay: Weight = 0.0
    accuracy_gate: Fraction = 0.6
    """The target network adapts only on batches where the discriminator does better than this."""

    defaults: ClassVar = {
        "model": {"name": "cycada"},
        "optim": {"name": "adam", "lr": 1e-5},
        "train": {"batch_size": 128, "epochs": 200},
    }

    def check(self, model: Network) -> None:
        if isinstance(model, Backbone) and model.freeze_backbone:
            raise BadSetting("model.freeze_backbone", "CyCADA translates images, not features")


class Cycada(FrozenSource[CycadaSettings]):
    Settings = CycadaSettings
    trains_alone = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.translation = Translation(group) if self.settings.translation_length else None
        self.translating = self.translation is not None
        self.idle = torch.zeros(len(group), dtype=torch.int64, device=group.device)
        """Iterations since the target network last adapted."""

    stages = (
        Stage(
            name="translate",
            phase="translate",
            then=method_keys("pretrain_length", "pretrain_lr", "pretrain_weight_decay"),
        ),
        pretraining_stage("align_features", "accuracy_gate"),
    )

    def phases(self) -> list[Phase]:
        if self.translation is None:
            return super().phases()
        length = self.scaled(self.settings.translation_length)
        return [Phase("translate", length, self.translation.step), *super().phases()]

    def pretrain(self, batch: Batch) -> Terms:
        self.translating = False
        return super().pretrain(batch)

    @torch.no_grad()
    def source_images(self, batch: Batch) -> Tensor:
        return self.translated(batch.source)

    def translated(self, source: Tensor) -> Tensor:
        return self.translation.translators["target"](source) if self.translation else source

    def may_adapt(self, terms: Terms) -> Tensor:
        """Applies the accuracy gate.

        An epoch of iterations without an update ends the adaptation.
        """
        going = self.idle < self.group.batches.per_epoch
        adapts = going & (terms["domain_accuracy"] > self.settings.accuracy_gate)
        self.idle = (self.idle + 1).where(~adapts, 0)
        terms["adapted_share"] = adapts.float()
        return adapts

    def features(self, images: Tensor) -> Tensor:
        if self.translation and self.translating:
            return self.translation.features(images)
        return super().features(images)

    def source_features(self, images: Tensor) -> Tensor:
        if self.translating:
            return self.features(images)
        return super().source_features(self.translated(images))

    def classify(self, features: Tensor) -> Tensor:
        if self.translation and self.translating:
            return self.translation.classify(features)
        return super().classify(features)

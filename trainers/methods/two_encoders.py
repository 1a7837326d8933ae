"""A source network is trained first; its copy then adapts to the target (Tzeng et al., 2017)."""

import math

from pydantic import Field
from torch import Tensor

from trainers.data.augment import with_random_intensity
from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.engine.optim import Adam
from trainers.losses import adversarial
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Method, Phase, Stage, logits, method_keys
from trainers.methods.discriminator import DiscriminatorSettings
from trainers.section import Weight


class TwoEncoderSettings(DiscriminatorSettings):
    """The sections `optim` and `train` describe the adaptation."""

    pretrain_length: float = Field(1.0, gt=0)
    """The length of the source training, as a multiple of the adaptation's."""
    pretrain_lr: float = Field(1e-3, gt=0)
    """Of its Adam optimiser."""
    pretrain_weight_decay: Weight = 2.5e-5
    intensity_share: float = Field(0.0, ge=0, le=1)
    """The share of its images that get a random contrast, polarity and brightness."""


def pretraining_stage(*later: str) -> Stage:
    """Returns the stage of source training. `later` names the method's adaptation settings."""
    discriminator = ("align_on", "discriminator_width", "discriminator_dropout")
    return Stage(
        name="pretrain", phase="pretrain", then=("optim", *method_keys(*discriminator, *later))
    )


class TwoEncoders[S: TwoEncoderSettings](Method[S]):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.encoder, self.heads = group.encoder(), group.heads()
        self.target_encoder = group.encoder("target_encoder")
        self.discriminator = self.settings.discriminator(group)
        adam = Adam(lr=self.settings.pretrain_lr, weight_decay=self.settings.pretrain_weight_decay)
        self.pretrain_optimizer = group.optimizer(self.encoder, *self.heads, settings=adam)
        self.discriminator_optimizer = group.optimizer(self.discriminator)
        self.intensity_streams = group.streams("intensity")
        self.adapting = False

    def scaled(self, length: float) -> int:
        return math.ceil(round(length * self.group.iterations, 6))

    def pretraining(self) -> Phase:
        length = self.scaled(self.settings.pretrain_length)
        return Phase("pretrain", length, self.pretrain, accuracy_as="accuracy_before_adaptation")

    def unused_so_far(self) -> set[str]:
        optimizers = {"discriminator_optimizer", "source_optimizer", "target_optimizer"}
        return set() if self.adapting else {"target_encoder", "discriminator", *optimizers}

    def pretrain(self, batch: Batch) -> Terms:
        images = self.source_images(batch)
        if share := self.settings.intensity_share:
            images = with_random_intensity(images, self.intensity_streams, share)
        loss = cross_entropy(logits(self.heads, self.encoder(images)), batch.labels)
        self.group.update(loss, self.pretrain_optimizer)
        return {"loss": loss, "classification_loss": loss}

    def source_images(self, batch: Batch) -> Tensor:
        return batch.source

    def start_adapting(self) -> None:
        self.target_encoder.copy_from(self.encoder)
        self.adapting = True

    def train_discriminator(self, source: Tensor, target: Tensor) -> Terms:
        scores = self.discriminator(source.detach()), self.discriminator(target.detach())
        loss = adversarial.domain_loss(*scores)
        self.group.update(loss, self.discriminator_optimizer)
        return {"domain_loss": loss, "domain_accuracy": adversarial.domain_accuracy(*scores)}

    def features(self, images: Tensor) -> Tensor:
        return (self.target_encoder if self.adapting else self.encoder)(images)

    def source_features(self, images: Tensor) -> Tensor:
        return self.encoder(images)

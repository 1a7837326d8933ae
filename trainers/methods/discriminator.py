"""The domain discriminator, which every feature-level adversarial method has."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from trainers.engine.group import Group
from trainers.engine.stack import Stack
from trainers.methods.base import MethodSettings
from trainers.section import Count, Fraction


class DiscriminatorSettings(MethodSettings):
    align_on: Literal["features", "logits"] = "features"
    """What the discriminator reads: the encoder's output or the classifier's."""
    discriminator_width: Count = 500
    """The units of each of its two hidden layers."""
    discriminator_dropout: Fraction = 0.0

    def discriminator(self, group: Group) -> Stack:
        shape, width = group.data.shape, self.discriminator_width
        on_logits = self.align_on == "logits"
        inputs = shape.classes if on_logits else group.config.model.feature_size(shape)
        return group.network(
            "discriminator",
            lambda: nn.Sequential(*self._hidden(inputs), *self._hidden(width), nn.Linear(width, 1)),
        )

    def aligned(self, heads: Sequence[Stack], features: Tensor) -> Tensor:
        return heads[0](features) if self.align_on == "logits" else features

    def _hidden(self, inputs: int) -> list[nn.Module]:
        layer = nn.Linear(inputs, self.discriminator_width)
        return [layer, nn.ReLU(inplace=True), nn.Dropout(self.discriminator_dropout)]

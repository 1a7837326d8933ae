"""The network of FAMCD (Pulakurthi et al., 2022)."""

from typing import ClassVar, Literal, cast

import torch
from torch import nn

from trainers.data.images import Shape
from trainers.models.base import Flatten, Network, relu
from trainers.section import Count


class FamcdNetwork(Network):
    name: Literal["famcd"] = "famcd"
    width: Count = 64
    """The channels of the first convolution. All other layers scale with it."""
    block_norm: bool = False
    """Batch norm before each pooling."""
    init: Literal["he", "identity"] = "he"
    """Of the convolutions. `identity` starts each after the first as the identity plus half of
    He's noise, with which a narrow network learns from its first iterations."""

    smallest_image: ClassVar = 8

    def feature_size(self, shape: Shape) -> int:
        return 8 * self.width * (shape.side // 8) ** 2

    def encoder(self, shape: Shape) -> nn.Module:
        width = self.width
        encoder = nn.Sequential(
            *self._block(shape.channels, width),
            *self._block(width, 2 * width),
            *self._block(2 * width, 4 * width),
            nn.Conv2d(4 * width, 8 * width, 3, padding=1),
            relu(),
            nn.BatchNorm2d(8 * width),
            Flatten(),
        )
        self._initialise([layer for layer in encoder if isinstance(layer, nn.Conv2d)])
        return encoder

    def head(self, shape: Shape) -> nn.Module:
        width = self.width
        return nn.Sequential(
            nn.Dropout(0.5),
            nn.Linear(self.feature_size(shape), 32 * width),
            relu(),
            nn.BatchNorm1d(32 * width),
            nn.Linear(32 * width, 16 * width),
            relu(),
            nn.Linear(16 * width, shape.classes),
        )

    @torch.no_grad()
    def _initialise(self, convolutions: list[nn.Conv2d]) -> None:
        """Initialises the convolutions. With PyTorch's default they stay at chance for long."""
        for position, layer in enumerate(convolutions):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(cast(torch.Tensor, layer.bias))
            if position and self.init == "identity":
                layer.weight.mul_(0.5).add_(nn.init.dirac_(torch.empty_like(layer.weight)))

    def _block(self, inputs: int, channels: int) -> list[nn.Module]:
        pool = nn.MaxPool2d(2)
        return [
            nn.Conv2d(inputs, channels, 3, padding=1),
            relu(),
            nn.Conv2d(channels, channels, 3, padding=1),
            *([relu(), nn.BatchNorm2d(channels), pool] if self.block_norm else [pool, relu()]),
        ]

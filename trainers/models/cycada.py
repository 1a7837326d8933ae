"""The networks of CyCADA (Hoffman et al., 2018)."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.data.images import Shape
from trainers.models.base import Network, relu
from trainers.models.lenet import LeNet
from trainers.section import Count


class CycadaNetwork(Network):
    """Builds LeNet with dropout for grey images, and three strided blocks for colour."""

    name: Literal["cycada"] = "cycada"
    width: Count = 64
    """The channels of the first convolution, by default 20 for grey. All layers scale with it."""

    smallest_image: ClassVar = 16

    @classmethod
    def defaults_for(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        return {"width": 20} if data["channels"] == 1 else {}

    def feature_size(self, shape: Shape) -> int:
        if shape.channels == 1:
            return LeNet(width=self.width).feature_size(shape)
        return 8 * self.width

    def encoder(self, shape: Shape) -> nn.Module:
        width = self.width
        if shape.channels == 1:
            return LeNet(width=width).encoder(shape)
        return nn.Sequential(
            *_strided(shape.channels, width, 0.1),
            *_strided(width, 2 * width, 0.3),
            *_strided(2 * width, 4 * width, 0.5),
            nn.Flatten(),
            nn.Linear(4 * width * math.ceil(shape.side / 8) ** 2, 8 * width),
            nn.BatchNorm1d(8 * width),
            relu(),
        )

    def head(self, shape: Shape) -> nn.Module:
        return nn.Sequential(nn.Dropout(0.5), nn.Linear(self.feature_size(shape), shape.classes))


def translator(shape: Shape, width: int, blocks: int) -> nn.Module:
    """Builds an image translator: two steps down, residual blocks, and two steps up."""
    half = math.ceil(shape.side / 2)
    return nn.Sequential(
        *_normalised(nn.Conv2d(shape.channels, width, 7, padding=3, padding_mode="reflect")),
        *_normalised(nn.Conv2d(width, 2 * width, 3, 2, 1)),
        *_normalised(nn.Conv2d(2 * width, 4 * width, 3, 2, 1)),
        *(_Residual(4 * width) for _ in range(blocks)),
        *_normalised(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, 1 - half % 2)),
        *_normalised(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1 - shape.side % 2)),
        nn.Conv2d(width, shape.channels, 7, padding=3, padding_mode="reflect"),
        nn.Tanh(),
    )


def patch_discriminator(shape: Shape, width: int) -> nn.Module:
    """Builds a discriminator of patches.

    It halves images three times, or less if they are small.
    """
    halvings = min(3, (shape.side // 3).bit_length() - 1)
    layers: list[nn.Module] = [nn.Conv2d(shape.channels, width, 4, 2, 1), nn.LeakyReLU(0.2)]
    for stride in [2] * (halvings - 1) + [1]:
        layers += _normalised(nn.Conv2d(width, 2 * width, 4, stride, 1), nn.LeakyReLU(0.2))
        width *= 2
    return nn.Sequential(*layers, nn.Conv2d(width, 1, 4, padding=1))


class _InstanceNorm(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        # One group a channel. On a CPU, the channels-last kernel is several times slower in bf16.
        normalised = F.group_norm(inputs.contiguous(), inputs.shape[1])
        return normalised.contiguous(memory_format=torch.channels_last)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (
            nn.Conv2d(channels, channels, 3, padding=1, padding_mode="reflect") for _ in range(2)
        )
        self.body = nn.Sequential(*_normalised(first), *_normalised(second, nn.Identity()))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + self.body(inputs)


def _normalised(
    convolution: nn.Conv2d | nn.ConvTranspose2d, activation: nn.Module | None = None
) -> list[nn.Module]:
    return [convolution, _InstanceNorm(), activation or nn.ReLU()]


def _strided(inputs: int, channels: int, dropout: float) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, channels, 5, stride=2, padding=2)
    return [convolution, nn.BatchNorm2d(channels), nn.Dropout2d(dropout), relu()]

"""The networks of CoGAN (Liu and Tuzel, 2016)."""

from itertools import pairwise
from typing import ClassVar, Literal

from torch import nn

from trainers.data.images import Shape
from trainers.models.base import Network, side_after_two_blocks
from trainers.section import Count

NOISE_SIZE = 100


class CoganNetwork(Network):
    """Builds the discriminator, which is also the classifier."""

    name: Literal["cogan"] = "cogan"
    width: Count = 20
    """The channels of the first convolution. All other layers scale with it."""

    smallest_image: ClassVar = 16

    def feature_size(self, shape: Shape) -> int:
        return 25 * self.width

    def encoder(self, shape: Shape) -> nn.Module:
        second = 5 * self.width // 2
        return _xavier(
            nn.Conv2d(shape.channels, self.width, 5),
            nn.MaxPool2d(2),
            nn.Conv2d(self.width, second, 5),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(second * side_after_two_blocks(shape.side) ** 2, self.feature_size(shape)),
            nn.PReLU(),
        )

    def head(self, shape: Shape) -> nn.Module:
        return _xavier(nn.Linear(self.feature_size(shape), shape.classes))


def generator_trunk(shape: Shape, width: int) -> nn.Module:
    """Builds the shared layers, from noise to `width` channels just short of the image's side."""
    channels = [width << level for level in reversed(range(len(_sides(shape.side))))]
    # On a 1x1 input, the first transposed convolution is a plain product.
    layers = [
        nn.Linear(NOISE_SIZE, 16 * channels[0], bias=False),
        nn.Unflatten(1, (channels[0], 4, 4)),
        *_normalised(channels[0]),
    ]
    for inputs, outputs in pairwise(channels):
        layers += [nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, bias=False), *_normalised(outputs)]
    return _xavier(*layers)


def generator_end(shape: Shape, width: int) -> nn.Module:
    """Builds one domain's last layer."""
    kernel = shape.side - _sides(shape.side)[-1] + 3
    return _xavier(nn.ConvTranspose2d(width, shape.channels, kernel, padding=1), nn.Tanh())


def _sides(side: int) -> list[int]:
    """Returns the sides of the trunk's feature maps: 4, 7, 13 and 25 for images of 28."""
    sides = [4]
    while 2 * sides[-1] - 1 <= side:
        sides.append(2 * sides[-1] - 1)
    return sides


def _normalised(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels, affine=False), nn.PReLU()]


def _xavier(*layers: nn.Module) -> nn.Module:
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.xavier_uniform_(layer.weight)
    return nn.Sequential(*layers)

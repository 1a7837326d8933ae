"""Defines a network: a `model` section that can build an encoder and a head."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from sweeper.errors import BadSetting
from trainers.data.images import Shape
from trainers.data.settings import DataSettings
from trainers.section import Section


class Network(Section):
    name: str

    smallest_image: ClassVar[int]
    data_defaults: ClassVar[Mapping[str, Any]] = {}
    """How the network's authors prepare images, where that is the same for every task."""
    method_defaults: ClassVar[Mapping[str, Any]] = {}
    """They take the place of a method's own, where it has these settings."""

    @classmethod
    def defaults_for(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the defaults that depend on the `data` section."""
        return {}

    def check(self, data: DataSettings) -> None:
        if data.image_size < self.smallest_image:
            problem = f"the {self.name} network needs at least {self.smallest_image} pixels"
            raise BadSetting("data.image_size", problem)

    @abstractmethod
    def feature_size(self, shape: Shape) -> int: ...

    @abstractmethod
    def encoder(self, shape: Shape) -> nn.Module:
        """Maps images to [rows, feature_size]."""

    @abstractmethod
    def head(self, shape: Shape) -> nn.Module:
        """Maps features to [rows, classes]."""


class Flatten(nn.Module):
    """Flattens in memory order, channels last. `nn.Flatten` copies, and returns a gradient in the
    other layout, on which batch norm's backward pass takes 5 to 15 times as long."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.movedim(1, -1).flatten(1)


def relu() -> nn.Module:
    """Returns a ReLU. After a max pooling it gives the same result on a quarter of the data."""
    return nn.ReLU(inplace=True)


def side_after_two_blocks(side: int) -> int:
    """Returns the side that two unpadded 5x5 convolutions, each with 2x2 pooling, leave."""
    return ((side - 4) // 2 - 4) // 2

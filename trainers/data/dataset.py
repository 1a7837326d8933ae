"""What a data set is, whichever files hold it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

type Split = Literal["train", "test"]


class Unusable(Exception):
    """A data set's files are missing or damaged. The caller knows which setting named them."""


@dataclass(frozen=True)
class Decoded:
    count: int
    chunks: Iterator[Tensor]
    """uint8, as [images, side, side, channels]. In pieces, so that a set need not fit in memory."""
    labels: Tensor | None


class Dataset(ABC):
    title: str

    @property
    @abstractmethod
    def classes(self) -> list[str]:
        """Their names, in the order of the labels. None at all for images without labels."""

    @property
    @abstractmethod
    def class_sizes(self) -> list[int]:
        """The training images of each class, as far as that is known without decoding them."""

    @property
    def has_test_split(self) -> bool:
        return False

    @abstractmethod
    def content(self, split: Split) -> object:
        """JSON-like data that changes whenever the split's images or labels do."""

    @abstractmethod
    def decode(self, split: Split, side: int, channels: int) -> Decoded: ...

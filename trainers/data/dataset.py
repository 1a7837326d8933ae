"""Defines the interface of a data set, whichever files hold it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

type Split = Literal["train", "test"]


class DatasetError(Exception):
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
        """Returns the class names in the order of the labels, or none for unlabelled images."""

    @property
    @abstractmethod
    def class_sizes(self) -> list[int]:
        """Returns the size of each class, as far as that is known without decoding the images."""

    @property
    def has_test_split(self) -> bool:
        return False

    @abstractmethod
    def content(self, split: Split) -> object:
        """Returns JSON-like data that changes whenever the split's images or labels do."""

    @abstractmethod
    def decode(self, split: Split, side: int, channels: int) -> Decoded: ...

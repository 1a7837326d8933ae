"""Builds each iteration's batches from the seed and the iteration's number alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sweeper.errors import BadSetting
from trainers.data.images import Images, Shape
from trainers.data.seeds import stream


@dataclass(frozen=True)
class TrainingData:
    """Holds all the data that a method can reach. The target has no labels."""

    source: Images
    labels: Tensor
    target: Images
    shape: Shape


def random_data(channels: int, side: int, rows: int, device: torch.device) -> TrainingData:
    """Returns random patches in ten classes, on which steps can be checked and timed.

    Images of white noise would all have the same features, but for rounding.
    """
    noise, shape = torch.Generator().manual_seed(0), Shape(channels, side, 10)
    patches = torch.randint(256, [2, rows, 3, 3, channels], generator=noise, dtype=torch.uint8)
    at = torch.arange(side) * 3 // side
    pixels = patches[:, :, at][:, :, :, at]
    source, target = (Images(own, channels) for own in pixels.to(device))
    labels = torch.randint(shape.classes, [rows], generator=noise).to(device)
    return TrainingData(source, labels, target, shape)


@dataclass
class Batch:
    """Each part is [runs, rows, ...], and is gathered only if the method reads it."""

    data: TrainingData
    dtype: torch.dtype
    index: int
    """The iteration's number within its phase."""
    source_indices: Tensor
    target_indices: Tensor
    seeds: Sequence[int] = ()

    @cached_property
    def source(self) -> Tensor:
        return self.data.source.take(self.source_indices, self.dtype, self._crops("source"))

    @cached_property
    def labels(self) -> Tensor:
        return self.data.labels[self.source_indices]

    @cached_property
    def target(self) -> Tensor:
        return self.data.target.take(self.target_indices, self.dtype, self._crops("target"))

    def _crops(self, domain: str) -> Iterator[torch.Generator]:
        return (stream(seed, f"crops/{domain}/{self.index}") for seed in self.seeds)


class Batches:
    """An epoch is the full batches of the smaller domain; each shuffles both domains anew."""

    def __init__(
        self, data: TrainingData, seeds: Sequence[int], size: int, dtype: torch.dtype
    ) -> None:
        self.data, self.seeds, self.size, self.dtype = data, seeds, size, dtype
        smaller = min(len(data.source), len(data.target))
        check_batch_size(size, smaller)
        self.per_epoch = smaller // size
        self._epoch: int | None = None

    def __getitem__(self, index: int) -> Batch:
        epoch, position = divmod(index, self.per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._source_order = self._shuffled(self.data.source, f"source/{epoch}")
            self._target_order = self._shuffled(self.data.target, f"target/{epoch}")
        rows = slice(position * self.size, (position + 1) * self.size)
        source_indices, target_indices = self._source_order[:, rows], self._target_order[:, rows]
        return Batch(self.data, self.dtype, index, source_indices, target_indices, self.seeds)

    def _shuffled(self, images: Images, purpose: str) -> Tensor:
        seeds = self.seeds if len(set(self.seeds)) > 1 else self.seeds[:1]
        streams = [stream(seed, f"order/{purpose}") for seed in seeds]
        orders = [torch.randperm(len(images), generator=own) for own in streams]
        return torch.stack(orders).to(self.data.labels.device).expand(len(self.seeds), -1)


def check_batch_size(size: int, images: int) -> None:
    if size > images:
        raise BadSetting("train.batch_size", f"{size} is more than a domain's {images} images")

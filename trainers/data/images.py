"""Holds decoded images, resident on the device or mapped from their cache file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Shape:
    """Holds what a network must know of a task."""

    channels: int
    side: int
    classes: int
    features: int | None = None
    """The length of a row, when a frozen backbone's features stand in for the images."""
    weights: Path | None = None
    """Where a backbone's pretrained weights are."""


@dataclass(frozen=True)
class Images:
    pixels: Tensor
    """uint8, as [images, side, side, channels]. Grey digits have one channel in any task."""
    channels: int
    crop: int | None = None
    """The side that `take` gives, when the images are stored larger for augmentation."""
    chosen: Tensor | None = None
    """The stored images that belong to this set, when not all do."""

    def __len__(self) -> int:
        return len(self.pixels if self.chosen is None else self.chosen)

    def subset(self, rows: Tensor) -> Self:
        """Selects images without copying them, so that a mapped file stays on disk."""
        rows = rows.to(self.pixels.device)
        return replace(self, chosen=rows if self.chosen is None else self.chosen[rows])

    def take(
        self, rows: Tensor, dtype: torch.dtype, streams: Iterable[torch.Generator] = ()
    ) -> Tensor:
        """Returns the images at indices [runs, n], as [runs, n, channels, side, side] in [-1, 1].

        Crops are central, or drawn from `streams`, one a run. Rows that are expanded over the runs
        give images that are.
        """
        if len(rows) > 1 and rows.stride(0) == 0:
            return self.take(rows[:1], dtype, islice(streams, 1)).expand(len(rows), -1, -1, -1, -1)
        pixels = self._stored(rows)
        if self.crop:
            pixels = _cropped(pixels, self.crop, list(streams))
        scaled = pixels.float().div_(127.5).sub_(1).to(dtype)
        if scaled.shape[-1] != self.channels:
            scaled = torch.cat([scaled] * self.channels, dim=-1)
        return scaled.movedim(-1, 2)

    def _stored(self, rows: Tensor) -> Tensor:
        flat = rows.flatten().to(self.pixels.device)
        found = self.pixels.index_select(0, flat if self.chosen is None else self.chosen[flat])
        return found.to(rows.device).unflatten(0, rows.shape)


class Features(Images):
    """Holds a frozen backbone's features of the images, so `take` gives [runs, n, features]."""

    def take(
        self, rows: Tensor, dtype: torch.dtype, streams: Iterable[torch.Generator] = ()
    ) -> Tensor:
        return self._stored(rows).to(dtype)


def _cropped(pixels: Tensor, side: int, streams: list[torch.Generator]) -> Tensor:
    runs, count, stored = pixels.shape[:3]
    if not streams:
        centre = slice((stored - side) // 2, (stored + side) // 2)
        return pixels[:, :, centre, centre]
    draws = torch.cat([torch.rand(count, 3, generator=own) for own in streams]).to(pixels.device)
    top, left = (draws[:, :2, None] * (stored - side + 1)).long().unbind(1)
    steps = torch.arange(side, device=pixels.device)
    columns = left + torch.where(draws[:, 2:] < 0.5, steps, steps.flip(0))
    image = torch.arange(runs * count, device=pixels.device)
    crops = pixels.flatten(0, 1)[image[:, None, None], (top + steps)[:, :, None], columns[:, None]]
    return crops.unflatten(0, (runs, count))

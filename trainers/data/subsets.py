"""Chooses subsets of images, the same for every seed, so that runs are compared on one set."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from trainers.data.seeds import stream


def held_out_sizes(class_sizes: Sequence[int], share: float) -> list[int]:
    """Returns each class's held-out count, rounded down so that it keeps an image to train on."""
    return [math.floor(round(size * share, 6)) for size in class_sizes]


def skewed_sizes(class_sizes: Sequence[int], imbalance: float) -> list[int]:
    """Returns long-tailed class sizes (Cui et al., 2019), rounded up so that no class vanishes."""
    last = max(1, len(class_sizes) - 1)
    kept = (size / imbalance ** (rank / last) for rank, size in enumerate(class_sizes))
    return [math.ceil(round(size, 6)) for size in kept]


def pick_by_class(labels: Tensor, sizes: Sequence[int], purpose: str) -> Tensor:
    """Returns a mask over the rows, with this many of each class."""
    order = torch.randperm(len(labels), generator=stream(0, purpose))
    picked, shuffled = torch.zeros(len(labels), dtype=torch.bool), labels.cpu()[order]
    for label, size in enumerate(sizes):
        picked[order[shuffled == label][:size]] = True
    return picked


def sample_indices(count: int, limit: int) -> Tensor:
    return torch.randperm(count, generator=stream(0, "sample"))[:limit].sort().values

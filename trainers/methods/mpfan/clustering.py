"""Splits each class into partitions with HDBSCAN."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from trainers.losses.centroids import NO_CLASS

SMALLEST_CLUSTER = 5
NOISE = -1
DENSE_LIMIT = 4096
"""Up to this many points a full distance matrix is far quicker than a tree, and still small."""


class Partitions(NamedTuple):
    centroids: Tensor
    """[runs, partitions, size], padded so that every run has as many, and at least one."""
    classes: Tensor
    """[runs, partitions]. `NO_CLASS` marks the padding."""
    noise_share: Tensor
    """[runs]: the share of the labelled rows that are in no partition."""


type Splitter = Callable[[Tensor], list[Tensor]]
"""From the points of one class to its partitions, of which there is at least one."""


def partition(features: Tensor, labels: Tensor, split: Splitter) -> Partitions:
    """Returns the centroids of each class's partitions (MPFAN, Eq.

    3). Rows of `NO_CLASS` are left out.
    """
    runs = zip(features.float().cpu(), labels.cpu(), strict=True)
    centroids, classes, noise = zip(*(_of_run(*run, split) for run in runs), strict=True)
    return Partitions(
        pad_sequence(list(centroids), batch_first=True).to(features.device),
        pad_sequence(list(classes), batch_first=True, padding_value=NO_CLASS).to(features.device),
        torch.tensor(noise, device=features.device),
    )


def whole(points: Tensor) -> list[Tensor]:
    return [points]


def clusters(points: Tensor, share: float, allow_single: bool) -> list[Tensor]:
    """Returns HDBSCAN's clusters, each of which holds at least `share` of the points.

    The whole class stands in when it is too small to split, not finite, or only noise.
    """
    smallest = max(SMALLEST_CLUSTER, math.floor(share * len(points)))
    if len(points) < 2 * smallest or not points.isfinite().all():
        return [points]
    found = _hdbscan(points.double(), smallest, allow_single)
    return [points[found == cluster] for cluster in found[found != NOISE].unique()] or [points]


def _of_run(features: Tensor, labels: Tensor, split: Splitter) -> tuple[Tensor, Tensor, float]:
    labelled = labels[labels != NO_CLASS]
    if not len(labelled):
        return features.new_zeros(1, features.shape[1]), torch.tensor([NO_CLASS]), 0.0
    parts = [
        (label, points)
        for label in labelled.unique().tolist()
        for points in split(features[labels == label])
    ]
    centroids = torch.stack([points.mean(0) for _, points in parts])
    noise_share = 1 - sum(len(points) for _, points in parts) / len(labelled)
    return centroids, torch.tensor([label for label, _ in parts]), noise_share


def _hdbscan(points: Tensor, smallest: int, allow_single: bool) -> Tensor:
    from hdbscan import HDBSCAN  # takes seconds, which only runs that cluster should pay

    # Torch's threads are the run's CPU share. Left alone, HDBSCAN would start four jobs.
    dense = len(points) <= DENSE_LIMIT
    model = HDBSCAN(
        min_cluster_size=smallest,
        allow_single_cluster=allow_single,
        metric="precomputed" if dense else "euclidean",
        core_dist_n_jobs=1,
    )
    inputs = torch.cdist(points, points).fill_diagonal_(0) if dense else points
    return torch.from_numpy(model.fit_predict(inputs.numpy()))

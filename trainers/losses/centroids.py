"""Class centroids, and the losses that align them. A loss gives one value a run.

Features and centroids are [runs, rows, size]; labels and masks are [runs, rows].
MSTN is Xie et al., 2018; PFAN is Chen et al., 2019; MPFAN is Sukhija et al.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

NO_CLASS = -1
"""The label of a row that is left out, and of a centroid that only pads its run's list."""


def class_means(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Returns each class's mean, and whether it has any rows. The mean of no rows is zero."""
    members = labels.unsqueeze(1) == torch.arange(classes, device=labels.device).unsqueeze(1)
    counts = members.sum(-1, keepdim=True)
    return members.float() @ features.float() / counts.clamp_min(1), counts.squeeze(-1) > 0


def moving_average(old: Tensor, new: Tensor, seen: Tensor, momentum: float | Tensor) -> Tensor:
    """Returns θ old + (1 - θ) new, for the centroids that are `seen`. No gradient reaches `old`."""
    old = old.detach()
    return torch.where(seen.unsqueeze(-1), momentum * old + (1 - momentum) * new, old)


def cosines(one: Tensor, other: Tensor) -> Tensor:
    """Returns the cosine of every pair of rows."""
    return F.normalize(one.float(), dim=-1) @ F.normalize(other.float(), dim=-1).mT


def threshold(mu: Tensor) -> Tensor:
    """Returns the similarity τ that makes a target image easy, as [runs, 1] (MPFAN, Eq.

    7, at m = 0).

    With m counting rounds, τ soon nears 0.99, which almost no image reaches.
    """
    return (torch.sigmoid(mu) - 0.01).unsqueeze(1)


def same_class(one: Tensor, other: Tensor) -> Tensor:
    """Tells for every pair of labels whether they name the same class."""
    return (one.unsqueeze(2) == other.unsqueeze(1)) & _both_labelled(one, other)


def other_class(one: Tensor, other: Tensor) -> Tensor:
    return (one.unsqueeze(2) != other.unsqueeze(1)) & _both_labelled(one, other)


def similarity(features: Tensor, centroids: Tensor, allowed: Tensor) -> Tensor:
    """Returns ψ, each row's highest cosine with an `allowed` centroid, or -1 (MPFAN, Eq. 6)."""
    return cosines(features, centroids).where(allowed, -1).amax(-1)


@torch.no_grad()
def nearest(features: Tensor, centroids: Tensor, allowed: Tensor) -> Tensor:
    """Returns the index of each row's nearest `allowed` centroid, or else `NO_CLASS`."""
    distances = torch.cdist(features.float(), centroids).where(allowed, torch.inf)
    return distances.argmin(-1).where(allowed.any(-1), NO_CLASS)


def semantic_loss(source: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Returns the mean squared gap between a class's two centroids (MSTN's L_SM, PFAN's L_apa)."""
    return masked_mean((source - target).square().mean(-1), counted)


def class_shares(owners: Tensor, classes: Tensor) -> Tensor:
    """Returns each partition's share of the rows of its class.

    `owners` has the partition of each row.
    """
    indices = torch.arange(classes.shape[1], device=classes.device)
    counts = (owners.unsqueeze(1) == indices.unsqueeze(1)).sum(-1)
    return counts / (same_class(classes, classes) * counts.unsqueeze(1)).sum(-1).clamp_min(1)


def centroid_loss(target: Tensor, source: Tensor, same: Tensor, shares: Tensor) -> Tensor:
    """Returns the mean distance to the nearest source centroid of the `same` class (MPFAN, Eq. 4).

    Partitions weigh by their `shares`, or a small one with a wrong label would pull as hard as a
    large one. Distances are divided by the root of the dimension.
    """
    choice = nearest(target, source, same)
    chosen = source.take_along_dim(choice.clamp_min(0).unsqueeze(-1), dim=1)
    distances = torch.linalg.vector_norm(target - chosen, dim=-1) / target.shape[-1] ** 0.5
    return masked_mean(distances, shares * (choice != NO_CLASS))


def contrastive_loss(target: Tensor, source: Tensor, other: Tensor, margin: Tensor) -> Tensor:
    """Returns the `margin_violations` towards `other` classes, summed (MPFAN, Eq. 5)."""
    return masked_mean((margin_violations(target, source, margin) * other).sum(-1), other.any(-1))


def margin_violations(target: Tensor, source: Tensor, margin: Tensor) -> Tensor:
    """Returns max(0, m - ‖t - s‖²) for every pair of centroids, both scaled to unit length."""
    return (margin.view(-1, 1, 1) - (2 - 2 * cosines(target, source))).relu()


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    """Returns each run's mean of the values that count, or zero if none does."""
    return (values * counted).flatten(1).sum(1) / counted.flatten(1).sum(1).clamp_min(1)


def _both_labelled(one: Tensor, other: Tensor) -> Tensor:
    return (one != NO_CLASS).unsqueeze(2) & (other != NO_CLASS).unsqueeze(1)

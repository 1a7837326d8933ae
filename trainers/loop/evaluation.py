"""Decides when a run is scored, and scores it."""

import math

import torch
from torch import Tensor

CURVE_POINTS = 5
"""The fewest points that are of use to a pruner."""
MOST_CURVE_POINTS = 50
"""An epoch of a small domain is a few iterations, and scoring each would outweigh the training."""
TEST_BATCHES_PER_ITERATION = 2
"""Keeps the scoring that these points add to a very short run under a tenth of its time."""


def report_points(iterations: int, per_epoch: int, test_batches: float) -> set[int]:
    """Returns the iterations at which to report: the ends of epochs, unless those are few."""
    if iterations >= CURVE_POINTS * per_epoch:
        gap = per_epoch * math.ceil(iterations / per_epoch / MOST_CURVE_POINTS)
        return {*range(gap, iterations, gap), iterations}
    affordable = int(iterations * TEST_BATCHES_PER_ITERATION / test_batches)
    count = max(1, min(CURVE_POINTS, affordable))
    epochs, rest = divmod(iterations, per_epoch)
    if epochs and not rest:
        count = epochs * math.ceil(count / epochs)
    return {math.ceil(iterations * point / count) for point in range(1, count + 1)}


def scores(probabilities: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
    """Returns each run's metrics. Predictions that are not numbers have no accuracy."""
    if labels is None:
        return {}
    correct = (probabilities.argmax(-1) == labels).sum(-1).cpu()
    accuracy = 100 * correct.double() / len(labels)
    return {"target_accuracy": torch.where(are_finite(probabilities), accuracy, math.nan)}


def are_finite(outputs: Tensor) -> Tensor:
    """Tells for each run whether all its outputs are finite."""
    return outputs.isfinite().flatten(1).all(1).cpu()

"""The supervised loss of every method."""

from torch import Tensor


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean cross-entropy, summed over the heads (FAMCD, Eq. 2).

    Logits are [heads, runs, rows, classes], and labels are [runs, rows].
    """
    picks = labels.expand(logits.shape[:-1]).unsqueeze(-1)
    return logits.log_softmax(-1).gather(-1, picks).sum((0, 2, 3)) / -labels.shape[-1]

"""The losses of MCD, MMCD and FAMCD.

Logits are [heads, runs, rows, classes], and features are [runs, rows, size].
FAMCD is Pulakurthi et al., 2022; MCD is Saito et al., 2018; MMCD is Yang et al., 2021.
"""

import math
from functools import reduce
from itertools import combinations

import torch
from torch import Tensor


def feature_alignment_loss(source: Tensor, target: Tensor) -> Tensor:
    """Returns the mean absolute difference of the domains' features, row by row (FAMCD, Eq. 3)."""
    return (source - target).abs().float().mean((1, 2))


def class_balance_loss(logits: Tensor) -> Tensor:
    """Returns minus the entropy of a batch's mean prediction, in [-1, 0] (FAMCD, Eq. 4 and 5)."""
    shares = logits.softmax(-1).mean(-2)
    # A share that underflows to 0 would have an infinite gradient.
    logs = shares.clamp_min(torch.finfo(shares.dtype).tiny).log()
    return (shares * logs).sum(-1).mean(0) / math.log(logits.shape[-1])


def discrepancy_loss(logits: Tensor) -> Tensor:
    """Returns the mean absolute difference of two heads' predictions (FAMCD, Eq. 7 and 8).

    With more heads it is summed over all pairs, as in MMCD.
    """
    gaps = ((one - other).abs() for one, other in combinations(logits.softmax(-1).unbind(), 2))
    return reduce(torch.add, gaps).mean((1, 2))

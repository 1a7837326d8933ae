"""The losses of games against a discriminator. Each gives one value a run.

Scores are a discriminator's logits, [runs, ...]: high for the source domain, or for real images.
"""

import math

from torch import Tensor
from torch.nn import functional as F


def domain_loss(source: Tensor, target: Tensor, kept: Tensor | None = None) -> Tensor:
    """Returns -mean ln D(source) - mean ln(1 - D(target)) (MPFAN, Eq. 2).

    With `kept`, [runs, rows], only those target rows count, and a run that keeps none has no loss.
    """
    if kept is None:
        return fooling_loss(source) + fooling_loss(-target)
    count = kept.sum(1)
    target_term = (F.softplus(target.float()).flatten(1) * kept).sum(1) / count.clamp_min(1)
    return (fooling_loss(source) + target_term) * (count > 0)


def fooling_loss(target: Tensor) -> Tensor:
    """Returns -mean ln D(target): the generator's side, with the labels inverted (MPFAN, Eq. 2)."""
    return _mean(F.softplus(-target.float()))


def domain_accuracy(source: Tensor, target: Tensor) -> Tensor:
    """Returns the share of rows that the discriminator gets right. Chance is 0.5."""
    return (_mean(source > 0) + _mean(target < 0)) / 2


def least_squares_loss(scores: Tensor, label: float) -> Tensor:
    """Returns mean (D(x) - label)², with 1 for real and 0 for fake (Mao et al., 2017)."""
    return _mean((scores.float() - label).square())


def cycle_loss(images: Tensor, returned: Tensor) -> Tensor:
    """Returns mean

    x - back(there(x))

    (CyCADA's L_cyc, one direction).
    """
    return _mean((images - returned).abs())


def coupling_loss(source: Tensor, target: Tensor) -> Tensor:
    """Returns the mean over rows of ‖f_s - f_t‖², for the features of CoGAN's pairs of fakes."""
    return (source - target).float().square().sum(-1).mean(-1)


def ramp(progress: float) -> float:
    """Returns 2 / (1 + exp(-10p)) - 1, from 0 to nearly 1 (Ganin and Lempitsky, 2015)."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


def reversed_gradient(inputs: Tensor, scale: float) -> Tensor:
    """Returns the inputs unchanged, and multiplies their gradient by -scale."""
    constant = inputs.detach()
    return constant - scale * (inputs - constant)


def _mean(values: Tensor) -> Tensor:
    return values.float().flatten(1).mean(1)

"""Augments a whole batch at once. Images are [runs, rows, channels, side, side] in [-1, 1]."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.data.seeds import sample_per_run

SHIFT = 1 / 14
"""The farthest that a crop moves, as a share of the side: 2 pixels of 28."""
JITTER = 0.2
"""The most that brightness and contrast change."""
FEATURE_DROPOUT = 0.5
LEAST_CONTRAST = 0.1


def augmented(images: Tensor, streams: Sequence[torch.Generator]) -> Tensor:
    """Applies random crops, brightness and contrast, or dropout to a frozen backbone's features.

    Nothing is mirrored, which would corrupt digits. `data.augment` mirrors photographs.
    """
    if images.dim() < 5:
        kept = sample_per_run(streams, torch.rand, *images.shape[1:]) >= FEATURE_DROPOUT
        return images * kept / (1 - FEATURE_DROPOUT)
    runs, rows, *_, side = images.shape
    draws = 2 * sample_per_run(streams, torch.rand, rows, 4).flatten(0, 1) - 1
    flat = images.flatten(0, 1).float()

    moves = torch.eye(2, 3, device=images.device).repeat(len(flat), 1, 1)
    pixels = (draws[:, :2] * (round(SHIFT * side) + 0.499)).round()
    moves[:, :, 2] = 2 * pixels / side
    grid = F.affine_grid(moves, list(flat.shape), align_corners=False)
    flat = F.grid_sample(flat, grid, "nearest", "border", align_corners=False)

    brightness, contrast = (JITTER * draws[:, 2:, None, None, None]).unbind(1)
    flat = flat + brightness + contrast * (flat - flat.mean((1, 2, 3), keepdim=True))
    flat = flat.clamp_(-1, 1).to(images.dtype, memory_format=torch.channels_last)
    return flat.unflatten(0, (runs, rows))


def with_random_intensity(
    images: Tensor, streams: Sequence[torch.Generator], share: float
) -> Tensor:
    """Gives a `share` of the images random contrast, polarity and brightness (French et al., 2018).

    They stay within [-1, 1]. A frozen backbone's features pass unchanged.
    """
    if images.dim() < 5:
        return images
    draws = sample_per_run(streams, torch.rand, images.shape[1], 4)[..., None, None, None]
    chosen, contrast, polarity, brightness = draws.unbind(2)
    contrast = LEAST_CONTRAST + (1 - LEAST_CONTRAST) * contrast
    gain = contrast.where(polarity < 0.5, -contrast).where(chosen < share, 1)
    offset = (1 - gain.abs()) * (2 * brightness - 1)
    return (images * gain + offset).to(images.dtype)

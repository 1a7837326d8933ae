"""Lays out a group's feature maps in one tensor, with the runs' channels side by side."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class BatchFirst:
    """Uses [rows, runs x channels, height, width], channels last, on which cuDNN is fastest."""

    extra_axes: tuple[int, ...] = ()
    """That a convolution's weight has beyond its usual four."""

    def enter(self, images: Tensor) -> Tensor:
        """Converts from [runs, rows, channels, height, width]."""
        return images.permute(1, 3, 4, 0, 2).flatten(3).contiguous().movedim(-1, 1)

    def leave(self, maps: Tensor, runs: int) -> Tensor:
        """Converts to [runs, rows, channels, height, width]."""
        return maps.unflatten(1, (runs, -1)).transpose(0, 1)

    def convolve(
        self, layer: nn.Conv2d, maps: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        groups = maps.shape[1] // weight.shape[1]
        return torch.conv2d(maps, weight, bias, layer.stride, layer.padding, layer.dilation, groups)

    def pool(self, layer: nn.MaxPool2d, maps: Tensor) -> Tensor:
        return layer.forward(maps)


class BatchLast(BatchFirst):
    """Uses [1, runs x channels, height, width, rows], on which oneDNN is fastest in bf16.

    It calls one kernel for each line of an image, and pooling vectorises over channels alone, so
    small images leave both mostly idle. Here a line is a whole batch long, a pixel holds all the
    batch's channels, and no tap that falls on padding is computed.
    """

    extra_axes = (1,)

    def enter(self, images: Tensor) -> Tensor:
        return images.permute(3, 4, 1, 0, 2).flatten(3).contiguous().unsqueeze(0).movedim(-1, 1)

    def leave(self, maps: Tensor, runs: int) -> Tensor:
        return maps.squeeze(0).unflatten(0, (runs, -1)).movedim(-1, 1)

    def convolve(
        self, layer: nn.Conv2d, maps: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        stride, padding, dilation = (*layer.stride, 1), (*layer.padding, 0), (*layer.dilation, 1)
        above, beside = map(int, layer.padding)
        if maps.shape[2] <= 2 * above:
            # Left to pad so small a map itself, oneDNN returns garbage as the weight's gradient.
            margins = (0, 0, 0, 0, beside, beside, above, above)
            maps, padding = F.pad(maps.movedim(1, -1), margins).movedim(-1, 1), (0, 0, 0)
        groups = maps.shape[1] // weight.shape[1]
        return torch.conv3d(maps, weight, bias, stride, padding, dilation, groups)

    def pool(self, layer: nn.MaxPool2d, maps: Tensor) -> Tensor:
        pixels = maps.movedim(1, -1).flatten(3).movedim(-1, 1)
        pooled = layer.forward(pixels).movedim(1, -1)
        return pooled.unflatten(-1, (maps.shape[-1], -1)).movedim(-1, 1)

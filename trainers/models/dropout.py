"""Dropout that draws from a run's own generator, and draws little."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

LEVELS = 256


class Dropout(nn.Module):
    """Spends one random byte on an element, so the rate is rounded to a multiple of 1/256."""

    def __init__(self, rate: float, stream: torch.Generator, whole_channels: bool = False) -> None:
        super().__init__()
        self.dropped_levels = min(round(rate * LEVELS), LEVELS - 1)
        self.stream, self.whole_channels = stream, whole_channels

    def forward(self, inputs: Tensor) -> Tensor:
        return self.of_runs([self.stream], inputs.unsqueeze(0)).squeeze(0)

    def of_runs(self, streams: Sequence[torch.Generator], inputs: Tensor) -> Tensor:
        """Applies dropout to [runs, rows, ...], each run drawing from its own stream."""
        if not (self.training and self.dropped_levels):
            return inputs
        shape = (*inputs.shape[:3], 1, 1) if self.whole_channels else inputs.shape
        count = math.prod(shape[1:])
        words = inputs.new_empty(len(streams), math.ceil(count / 8), dtype=torch.int64)
        for own, stream in zip(words, streams, strict=True):
            own.random_(-(2**63), None, generator=stream)
        levels = words.view(torch.uint8)[:, :count].view(shape)
        kept = levels.to(inputs.dtype).ge_(self.dropped_levels)
        return inputs * kept.mul_(LEVELS / (LEVELS - self.dropped_levels))


def bind_dropout(module: nn.Module, stream: torch.Generator) -> None:
    """Replaces the dropout layers of any network, which would draw from the global generator."""
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.Dropout | nn.Dropout2d):
            module.set_submodule(name, Dropout(layer.p, stream, isinstance(layer, nn.Dropout2d)))

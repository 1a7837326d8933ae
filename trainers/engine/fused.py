"""Fuses the networks of several runs into grouped convolutions and batched matrix products.

On a narrow network a call into PyTorch costs as much as its arithmetic, and here the runs share it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.engine.layouts import BatchFirst
from trainers.models.base import Flatten
from trainers.models.dropout import Dropout


def can_fuse(networks: Sequence[nn.Module]) -> bool:
    """Tells whether a network is convolutions and a flattening, dense layers, or both in turn."""
    layers = _layers(networks[0])
    kinds = [type(layer) for layer in layers]
    flattened = next((at + 1 for at, kind in enumerate(kinds) if kind in (Flatten, nn.Flatten)), 0)
    return (
        (not flattened or kinds[0] is nn.Conv2d)
        and set(kinds[:flattened][:-1]) <= {nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, nn.ReLU}
        and set(kinds[flattened:]) <= {nn.Linear, nn.BatchNorm1d, Dropout, nn.ReLU}
        and all(getattr(layer, "padding_mode", "zeros") == "zeros" for layer in layers)
        and all(getattr(layer, "groups", 1) == 1 for layer in layers)
        and all(parameter.requires_grad for parameter in networks[0].parameters())
        # bf16 kernels read channels in pairs, and would let in the NaN of the next run's first.
        and (len(networks) == 1 or all(getattr(one, "out_channels", 0) % 2 == 0 for one in layers))
    )


class Fused:
    """Maps [runs, rows, ...] to [runs, rows, features].

    Each module's weights and statistics become views of the joint ones, so it still works alone.
    """

    def __init__(self, networks: Sequence[nn.Module], layout: BatchFirst) -> None:
        self._runs, self._layout = len(networks), layout
        self.parameters: list[Tensor] = []
        """What gradients are taken for, in the order of a module's own."""
        self.stacked: list[Tensor] = []
        """The same memory, as [runs, *the shape in a module]."""
        alike = list(zip(*map(_layers, networks), strict=True))
        self._steps = [self._enter] if type(alike[0][0]) is nn.Conv2d else []
        self._steps += [self._step(layers) for layers in alike]

    def __call__(self, inputs: Tensor) -> Tensor:
        for step in self._steps:
            inputs = step(inputs)
        return inputs

    def _step(self, layers: Sequence[Any]) -> Callable[..., Tensor]:
        first, runs = layers[0], self._runs
        match first:
            case nn.Conv2d():
                shape = (-1, *first.weight.shape[1:], *self._layout.extra_axes)
                weight, bias = self._join(layers, "weight", shape), self._join(layers, "bias", [-1])
                return partial(self._layout.convolve, first, weight=weight, bias=bias)
            case nn.Linear():
                weight = self._join(layers, "weight", (runs, *first.weight.shape))
                return partial(_linear, weight, self._join(layers, "bias", (runs, 1, -1)))
            case nn.BatchNorm1d() | nn.BatchNorm2d():
                names = ("num_batches_tracked", "running_mean", "running_var", "weight", "bias")
                state = [self._join(layers, name, [-1]) for name in names]
                normalise = _normalise_maps if type(first) is nn.BatchNorm2d else _normalise_rows
                return partial(normalise, partial(_batch_norm, first, state))
            case nn.MaxPool2d():
                return partial(self._layout.pool, first)
            case Dropout():
                return partial(first.of_runs, [layer.stream for layer in layers])
            case Flatten() | nn.Flatten():
                return partial(self._flatten, channels_last=type(first) is Flatten)
        return _relu

    def _join(self, layers: Sequence[nn.Module], name: str, shape: Sequence[int]) -> Any:
        parts = [getattr(layer, name) for layer in layers]
        if (first := parts[0]) is None:
            return None
        stacked = first.new_empty_strided(
            (len(parts), *first.shape), (first.numel(), *first.stride())
        )
        for part, own in zip(parts, stacked, strict=True):
            part.data = own.copy_(part.data)
        # `view` would change the stride of a lone run, and each product would then copy the weight.
        joint = (stacked if stacked.shape == shape else stacked.view(shape)).detach()
        if first.requires_grad:
            self.parameters.append(joint.requires_grad_())
            self.stacked.append(stacked)
        return joint

    def _enter(self, images: Tensor) -> Tensor:
        """Lays the images out. If all runs share them, they go in once."""
        return self._layout.enter(without_broadcast(images))

    def _flatten(self, maps: Tensor, channels_last: bool) -> Tensor:
        by_run = self._layout.leave(maps, self._runs)
        return (by_run.movedim(2, -1) if channels_last else by_run).contiguous().flatten(2)


def without_broadcast(by_run: Tensor) -> Tensor:
    """Returns only the first run's part if the others are broadcast from it."""
    return by_run[:1] if by_run.stride(0) == 0 else by_run


def _layers(network: nn.Module) -> list[nn.Module]:
    if type(network) is not nn.Sequential:
        return [network]
    return [layer for child in network for layer in _layers(child)]


def _linear(weight: Tensor, bias: Tensor | None, rows: Tensor) -> Tensor:
    return rows @ weight.mT if bias is None else torch.baddbmm(bias, rows, weight.mT)


def _relu(inputs: Tensor) -> Tensor:
    # In place on a view, autograd would copy the whole gradient.
    return F.relu(inputs, inplace=inputs._base is None)


def _batch_norm(layer: Any, state: Sequence[Tensor], rows: Tensor) -> Tensor:
    batches, mean, variance, weight, bias = state
    if layer.training:
        batches.add_(1)
    return F.batch_norm(
        rows, mean, variance, weight, bias, layer.training, layer.momentum, layer.eps
    )


def _normalise_maps(batch_norm: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    pixels = maps.movedim(1, -1)
    return batch_norm(pixels.flatten(0, -2)).view(pixels.shape).movedim(-1, 1)


def _normalise_rows(batch_norm: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    by_row = rows.transpose(0, 1)
    return batch_norm(by_row.flatten(1)).view(by_row.shape).transpose(0, 1)

"""Calls the same network of every run in a group as one."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor, nn

from trainers.engine.fused import Fused, can_fuse
from trainers.engine.layouts import BatchFirst, BatchLast
from trainers.models.dropout import bind_dropout

ALIGNMENT = 64  # elements; keeps every weight on a cache line of its own


class Stack:
    """Maps [runs, rows, ...] to [runs, rows, ...], each run through its own network.

    The modules compute in `dtype`. Optimisers work on `weights`, one flat fp32 vector a run, and
    the modules are refreshed from it once an update, where autocast would cast once a call.
    """

    def __init__(
        self,
        modules: Sequence[nn.Module],
        streams: Sequence[torch.Generator],
        device: torch.device,
        dtype: torch.dtype,
        may_fuse: bool = True,
    ) -> None:
        self.modules, self.streams, self.dtype = list(modules), list(streams), dtype
        for module, stream in zip(modules, streams, strict=True):
            bind_dropout(module, stream)
            module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # In fp32, PyTorch has only a slow kernel for that layout.
        batch_last = device.type == "cpu" and dtype == torch.bfloat16
        is_fusable = can_fuse(modules)
        fuses = may_fuse and is_fusable and (batch_last or len(modules) > 1)
        # Fused or not, so that a checkpoint resumes on another device or in another precision.
        for module in modules if is_fusable else ():
            _transpose_dense_weights(module)

        layout = list(_trainable(modules[0]).values())
        self.weights = torch.zeros(len(modules), sum(map(_padded_size, layout)), device=device)
        self.gradients = torch.zeros_like(self.weights)
        self.segments = _segments(modules[0])
        """The parts of a flat vector, each with the factor on its learning rate."""
        self.parameters = [p for module in modules for p in _trainable(module).values()]
        """What gradients are taken for."""
        _copy(_views_by_run(self.weights, layout), self.parameters)
        for module in modules:
            _lower_precision(module, dtype)

        self._forward: Callable[[Tensor], Tensor] = self._one_by_one
        self._working, views = self.parameters, _views_by_run
        if fuses:
            self._forward = fused = Fused(modules, BatchLast() if batch_last else BatchFirst())
            self.parameters, self._working, views = fused.parameters, fused.stacked, _views
        self._weight_views = views(self.weights, layout)
        self._gradient_views = views(self.gradients, layout)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._forward(inputs.to(self.dtype))

    def _one_by_one(self, inputs: Tensor) -> Tensor:
        if len(self.modules) == 1:
            return self.modules[0](inputs.squeeze(0)).unsqueeze(0)
        # Layers may work in place, which the views of one tensor do not allow.
        pairs = zip(self.modules, inputs, strict=True)
        return torch.stack([module(own.clone()) for module, own in pairs])

    def train(self, mode: bool = True) -> None:
        for module in self.modules:
            module.train(mode)

    def take_gradients(self, gradients: Sequence[Tensor]) -> None:
        """Fills `gradients` from those of `parameters`."""
        views = self._gradient_views
        _copy(views, list(map(Tensor.reshape_as, gradients, views, strict=True)))

    def refresh(self) -> None:
        """Brings the modules up to date with `weights`."""
        _copy(self._working, self._weight_views)

    def copy_from(self, other: Stack) -> None:
        """Copies the weights and batch-norm statistics of a network of the same shape."""
        _copy(self._tensors(), other._tensors())
        self.refresh()

    def exported(self, run: int) -> dict[str, Tensor]:
        """Returns one run's `state_dict`, with its weights in full precision."""
        exact = self.modules[run].state_dict() | self.by_name(self.weights[run])
        return {name: value.cpu().clone() for name, value in exact.items()}

    def by_name(self, flat: Tensor) -> dict[str, Tensor]:
        """Splits one run's `weights` or `gradients` into those of its module's parameters."""
        trained = _trainable(self.modules[0])
        return dict(zip(trained, _views(flat, list(trained.values())), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {
            "tensors": self._tensors(),
            "streams": [stream.get_state() for stream in self.streams],
            "training": [layer.training for layer in self._layers()],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        _copy(self._tensors(), state["tensors"])
        self.refresh()
        for stream, saved in zip(self.streams, state["streams"], strict=True):
            stream.set_state(saved.cpu())
        for layer, training in zip(self._layers(), state["training"], strict=True):
            layer.training = training

    def _tensors(self) -> list[Tensor]:
        return [*self.weights, *(buffer for module in self.modules for buffer in module.buffers())]

    def _layers(self) -> list[nn.Module]:
        return [layer for module in self.modules for layer in module.modules()]


def _trainable(module: nn.Module) -> dict[str, Tensor]:
    return {name: p for name, p in module.named_parameters() if p.requires_grad}


def _padded_size(tensor: Tensor) -> int:
    return tensor.numel() + -tensor.numel() % ALIGNMENT


def _segments(module: nn.Module) -> list[tuple[slice, float]]:
    """Splits the flat weights by learning rate. A layer's `rate_scale` covers all inside it."""
    scales: dict[Tensor, Any] = {
        parameter: layer.rate_scale
        for layer in module.modules()
        if hasattr(layer, "rate_scale")
        for parameter in layer.parameters()
    }
    segments, start = [], 0
    for scale, alike in groupby(_trainable(module).values(), lambda p: scales.get(p, 1.0)):
        end = start + sum(map(_padded_size, alike))
        segments.append((slice(start, end), scale))
        start = end
    return segments


def _views(flat: Tensor, layout: Sequence[Tensor]) -> list[Tensor]:
    """Returns each tensor of `layout` within the last axis of `flat`."""
    starts = accumulate(map(_padded_size, layout), initial=flat.storage_offset())
    return [
        flat.as_strided(flat.shape[:-1] + p.shape, flat.stride()[:-1] + p.stride(), at)
        for p, at in zip(layout, starts, strict=False)
    ]


def _views_by_run(flat: Tensor, layout: Sequence[Tensor]) -> list[Tensor]:
    return [view for own in flat for view in _views(own, layout)]


def _copy(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    if targets:
        with torch.no_grad():
            torch._foreach_copy_(list(targets), list(sources))


def _lower_precision(module: nn.Module, dtype: torch.dtype) -> None:
    """Casts the weights. Batch norm stays in fp32, where its statistics can take small steps."""
    for layer in module.modules():
        if not isinstance(layer, nn.modules.batchnorm._BatchNorm):
            for parameter in layer.parameters(recurse=False):
                parameter.data = parameter.data.to(dtype)


def _transpose_dense_weights(module: nn.Module) -> None:
    """Stores dense weights in the order in which a batched product returns their gradient."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.data = layer.weight.data.T.contiguous().T

"""A step as a CUDA graph: its thousand small kernels are recorded once and launched as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from sweeper.errors import BadSetting
from trainers.config import Config
from trainers.data.batches import Batch
from trainers.fused import distinct
from trainers.methods import METHODS
from trainers.methods.base import Method, Phase, Terms

WARM_UP = 3
"""Ordinary steps, in which the libraries choose kernels and take the memory that they keep."""
PARTS = ("source", "labels", "target")


def check_replayable(config: Config) -> None:
    if not config.train.cuda_graph:
        return
    if not METHODS[config.method.name].replayable:
        able = ", ".join(name for name, method in METHODS.items() if method.replayable)
        raise BadSetting("train.cuda_graph", f"only the steps of {able} can be replayed")
    if config.optim.schedule != "constant":
        raise BadSetting("train.cuda_graph", "a replayed step needs optim.schedule: constant")
    if getattr(config.method, "warmup_iterations", 0):
        raise BadSetting("train.cuda_graph", "a replayed step needs method.warmup_iterations: 0")


def phases_of(method: Method) -> list[Phase]:
    """With their steps replayed, where the config asks for that and the device can."""
    group = method.group
    if not (group.config.train.cuda_graph and group.device.type == "cuda"):
        return method.phases()
    generators = [stream for stack in group.networks.values() for stream in stack.streams]
    return [replace(one, step=Replayed(one.step, Graph(generators))) for one in method.phases()]


class Graph:
    def __init__(self, generators: Sequence[torch.Generator]) -> None:
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # From 2.14 on, PyTorch finds them itself and deprecates this.
        for generator in generators if torch.__version__ < "2.14" else ():
            self._graph.register_generator_state(generator)

    def warm_up(self, step: Callable[[], Terms]) -> Terms:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            terms = _detached(step())
        torch.cuda.synchronize()
        return terms

    def record(self, step: Callable[[], Terms]) -> None:
        """Runs nothing."""
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._terms = _detached(step())

    def replay(self) -> Terms:
        """The next replay overwrites them."""
        self._graph.replay()
        return self._terms


class Replayed:
    """Stands for the step of a `replayable` method. Each batch is copied to where it reads."""

    def __init__(self, step: Callable[[Batch], Terms], graph: Graph) -> None:
        self._step, self._graph = step, graph
        self._slots: dict[str, Tensor] = {}
        self._calls = 0

    def __call__(self, batch: Batch) -> Terms:
        self._calls += 1
        if self._calls <= WARM_UP:
            return self._graph.warm_up(partial(self._step, batch))
        parts = {name: getattr(batch, name) for name in PARTS}
        if not self._slots:
            self._slots = {name: distinct(part).clone() for name, part in parts.items()}
            fixed = replace(batch)
            for name, slot in self._slots.items():
                setattr(fixed, name, slot.expand_as(parts[name]))
            self._graph.record(partial(self._step, fixed))
        for name, slot in self._slots.items():
            slot.copy_(distinct(parts[name]))
        return self._graph.replay()


def _detached(terms: Terms) -> Terms:
    return {name: value.detach() for name, value in terms.items()}

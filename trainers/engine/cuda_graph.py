"""Records a step as a CUDA graph, so that its thousand small kernels are launched as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.fused import without_broadcast
from trainers.engine.group import Group, Terms

type Step = Callable[[Batch], Terms]
WARM_UP = 3
"""Ordinary steps, in which the libraries choose kernels and take the memory that they keep."""
PARTS = ("source", "labels", "target")


def as_cuda_graph(step: Step, group: Group) -> Step:
    generators = [stream for stack in group.networks.values() for stream in stack.streams]
    return GraphedStep(step, Graph(generators))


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
        """Records the step without running it."""
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._terms = _detached(step())

    def replay(self) -> Terms:
        """Runs the recorded step and returns its terms, which the next replay overwrites."""
        self._graph.replay()
        return self._terms


class GraphedStep:
    """Wraps a step so that a CUDA graph replays it. Each batch is copied to the graph's inputs."""

    def __init__(self, step: Step, graph: Graph) -> None:
        self._step, self._graph = step, graph
        self._slots: dict[str, Tensor] = {}
        self._calls = 0

    def __call__(self, batch: Batch) -> Terms:
        self._calls += 1
        if self._calls <= WARM_UP:
            return self._graph.warm_up(partial(self._step, batch))
        parts = {name: getattr(batch, name) for name in PARTS}
        if not self._slots:
            self._slots = {name: without_broadcast(part).clone() for name, part in parts.items()}
            fixed = replace(batch)
            for name, slot in self._slots.items():
                setattr(fixed, name, slot.expand_as(parts[name]))
            self._graph.record(partial(self._step, fixed))
        for name, slot in self._slots.items():
            slot.copy_(without_broadcast(parts[name]))
        return self._graph.replay()


def _detached(terms: Terms) -> Terms:
    return {name: value.detach() for name, value in terms.items()}

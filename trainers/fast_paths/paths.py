"""Lists the ways in which a config can be trained, and builds a method for one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import torch

from sweeper.errors import BadSetting
from trainers.config import Config
from trainers.data.batches import TrainingData
from trainers.engine.cuda_graph import as_cuda_graph
from trainers.engine.group import Group
from trainers.engine.hardware import DTYPES
from trainers.methods import METHODS
from trainers.methods.base import Method, Phase


@dataclass(frozen=True)
class FastPath:
    """With its defaults it is the plain path: ordinary modules and steps, in fp32."""

    precision: str = "fp32"
    fused: bool = False
    graph: bool = False

    def __str__(self) -> str:
        return ", ".join(
            [self.precision, *["fused group"] * self.fused, *["CUDA graph"] * self.graph]
        )

    def build(
        self,
        configs: Sequence[Config],
        seeds: Sequence[int],
        data: TrainingData,
        device: torch.device,
    ) -> tuple[Method, list[Phase]]:
        group = Group(configs, seeds, data, device, DTYPES[self.precision], self.fused)
        method = METHODS[configs[0].method.name](group)
        if not self.graph:
            return method, method.phases()
        return method, [replace(p, step=as_cuda_graph(p.step, group)) for p in method.phases()]


PLAIN = FastPath()


def paths_for(config: Config, runs: int) -> list[FastPath]:
    """Lists the plain path first, and each graph after the steps that it records."""
    graphs = (False,) if graph_obstacle(config) else (False, True)
    return [FastPath(*own) for own in product(DTYPES, (False, True)[: min(runs, 2)], graphs)]


def graph_obstacle(config: Config) -> BadSetting | None:
    """Says why the config's step cannot be recorded once and replayed."""
    key = "train.cuda_graph"
    if not METHODS[config.method.name].supports_cuda_graph:
        able = ", ".join(name for name, method in METHODS.items() if method.supports_cuda_graph)
        return BadSetting(key, f"only the methods {able} can run as a CUDA graph")
    if config.optim.schedule != "constant":
        return BadSetting(key, "a CUDA graph needs optim.schedule: constant")
    if getattr(config.method, "warmup_iterations", 0):
        return BadSetting(key, "a CUDA graph needs method.warmup_iterations: 0")
    return None

"""Takes a few steps on each path in a child process, and compares them with plain steps."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import torch

from trainers.config import Config
from trainers.data.batches import TrainingData
from trainers.engine.cuda_graph import WARM_UP
from trainers.engine.group import Group
from trainers.fast_paths.paths import PLAIN, FastPath, paths_for

type Data = Callable[[torch.device], TrainingData]
type Layers = dict[str, np.ndarray]
"""This holds a sample of each layer's values, for each run."""

RATE = 1e-6
"""At a usual rate, adversarial training grows rounding into a different update within one step."""
ROUNDING = {"fp32": 0.25, "bf16": 0.7}
"""The largest relative error of a layer's gradient. Rounding flips ReLUs and maxima, and fp32
convolutions use TF32, so these are wide. A missing gradient has 1, and garbage at least that."""
REPLAYING = 0.05
"""A graph launches the kernels of the steps that it recorded, so it may hardly differ from them."""
REPLAYS, TIMED_STEPS, SAMPLE = 3, 5, 4096
SECONDS_A_PATH = 120
UNTRIED = "not tried, since the path that it is compared with failed"


@dataclass(frozen=True)
class Verdict:
    path: FastPath
    milliseconds: float | None = None
    """A step takes each run this long."""
    error: float | None = None
    problem: str | None = None
    is_passing: bool = False
    """The device was full or slow, which says nothing of the path."""


@dataclass(frozen=True)
class Steps:
    gradients: Layers
    updates: Layers
    """The weights moved this far in the steps that a graph replays."""
    milliseconds: float


def check(config: Config, runs: int, data: Data, device: torch.device) -> list[Verdict]:
    """A path that fails can leave CUDA unusable, so the next one gets a new process."""
    spawn, verdicts = multiprocessing.get_context("spawn"), []
    agreed: dict[FastPath, Steps] = {}
    pool = ProcessPoolExecutor(1, spawn)
    try:
        for path in paths_for(config, runs):
            reference = replace(path, graph=False) if path.graph else PLAIN
            if path != PLAIN and reference not in agreed:
                verdicts.append(Verdict(path, problem=UNTRIED))
                continue
            try:
                steps = pool.submit(_steps, path, config, runs, data, device).result(SECONDS_A_PATH)
            except Exception as error:
                pool.kill_workers()
                pool = ProcessPoolExecutor(1, spawn)
                verdicts.append(_failure(path, error))
                continue
            verdicts.append(_compared(path, steps, agreed.get(reference, steps), reference))
            if not verdicts[-1].problem:
                agreed[path] = steps
    finally:
        pool.shutdown()
    return verdicts


def _failure(path: FastPath, error: Exception) -> Verdict:
    problem = f"{type(error).__name__}: {str(error).partition('\n')[0]}".rstrip(": ")
    is_passing = isinstance(error, TimeoutError) or "out of memory" in str(error)
    return Verdict(path, problem=problem, is_passing=is_passing)


def _compared(path: FastPath, steps: Steps, expected: Steps, reference: FastPath) -> Verdict:
    own, theirs = (each.updates if path.graph else each.gradients for each in (steps, expected))
    errors = {name: _relative_error(own[name], theirs[name]) for name in theirs}
    worst = max(errors, key=errors.__getitem__)
    verdict = Verdict(path, steps.milliseconds, errors[worst])
    if errors[worst] <= (REPLAYING if path.graph else ROUNDING[path.precision]):
        return verdict
    how = f"differs from that in {reference}" if errors[worst] < math.inf else "is not finite"
    what = "update" if path.graph else "gradient"
    return replace(verdict, problem=f"the {what} of {worst} {how}")


def _relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    if not np.isfinite(found).all():
        return math.inf
    scale = max(np.linalg.norm(expected), np.linalg.norm(found))
    return float(np.linalg.norm(found - expected) / scale) if scale else 0.0


def _steps(path: FastPath, config: Config, runs: int, data: Data, device: torch.device) -> Steps:
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic = True
    config = config.model_copy(update={"optim": config.optim.model_copy(update={"lr": RATE})})
    method, (phase, *_) = path.build([config] * runs, range(runs), data(device), device)
    batches = map(method.group.batches.__getitem__, count())

    def train(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            phase.step(next(batches))
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - start

    with _first_gradients(method.group) as gradients:
        train(1)
    train(WARM_UP - 1)
    before = _layers(method.group, "weights")
    train(REPLAYS)
    updates = {name: own - before[name] for name, own in _layers(method.group, "weights").items()}
    return Steps(gradients, updates, 1000 * train(TIMED_STEPS) / TIMED_STEPS / runs)


@contextmanager
def _first_gradients(group: Group) -> Iterator[Layers]:
    """Collects each layer's first gradient. Later ones, such as the discrepancy's, round badly."""
    found, update = _layers(group, "gradients"), group.update

    def watched(*arguments: Any, **options: Any) -> None:
        update(*arguments, **options)
        found.update(
            {n: own for n, own in _layers(group, "gradients").items() if not found[n].any()}
        )

    with patch.object(group, "update", watched):
        yield found


def _layers(group: Group, part: Literal["weights", "gradients"]) -> Layers:
    """Leaves out biases: before batch norm, their gradient is rounding alone."""
    return {
        f"{network}.{name} in run {run}": _sample(values)
        for network, stack in group.networks.items()
        for run, flat in enumerate(getattr(stack, part))
        for name, values in stack.by_name(flat).items()
        if values.ndim > 1
    }


def _sample(values: torch.Tensor) -> np.ndarray:
    places = torch.randint(values.numel(), [SAMPLE], generator=torch.Generator().manual_seed(0))
    return values.flatten()[places].cpu().double().numpy()


def fastest(verdicts: Sequence[Verdict]) -> FastPath | None:
    agreeing = (verdict for verdict in verdicts if not verdict.problem)
    best = min(agreeing, key=lambda verdict: verdict.milliseconds or 0, default=None)
    return best.path if best else None

"""Milliseconds that a FAMCD iteration takes a run, on random images.

python -m benchmarks.step [cpu | paper] [--threads 2]
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count

import torch

from benchmarks.plain_famcd import BATCH, CLASSES, SIDE, WIDTH, PlainFamcd
from trainers.config import Config
from trainers.data.batches import random_data
from trainers.engine.hardware import cpu_precision, keep_freed_memory
from trainers.fast_paths.paths import FastPath

Step = Callable[[], object]


@dataclass(frozen=True)
class Size:
    width: int
    side: int
    batch: int


@dataclass(frozen=True)
class Contender:
    code: str
    """`plain`, `tuned` or `sweeper`."""
    runs: int = 1
    precision: str | None = None
    graph: bool = False

    def step(self, size: Size, device: torch.device) -> Step:
        if self.code == "sweeper":
            return self._trainer_step(size, device)
        tuned = self.code == "tuned"
        model = PlainFamcd(
            0.25, 0.5, width=size.width, side=size.side, tuned=tuned, device=device.type
        )
        source, target = torch.rand(2, size.batch, 3, size.side, size.side, device=device) * 2 - 1
        labels = torch.randint(CLASSES, [size.batch], device=device)
        return lambda: model.step(source, labels, target)

    def _trainer_step(self, size: Size, device: torch.device) -> Step:
        """Unlike the plain step, it also draws its batch."""
        keep_freed_memory()
        train = {"batch_size": size.batch}
        config = Config.model_validate({"model": {"width": size.width}, "train": train})
        data = random_data(3, size.side, 20 * size.batch, device)
        path = FastPath(self.precision or cpu_precision(), True, self.graph)
        method, (phase,) = path.build([config] * self.runs, [0] * self.runs, data, device)
        iterations = count()
        return lambda: phase.step(method.group.batches[next(iterations)])


SIZES = {"cpu": Size(WIDTH, SIDE, BATCH), "paper": Size(64, 32, 128)}
ROUNDS = {"cpu": (20, 4), "paper": (3, 1)}
"""How many, and the iterations in each."""
_steps: list[Step] = []


def _build(contender: Contender, size: Size, threads: int) -> None:
    torch.set_num_threads(threads)
    _steps.append(contender.step(size, torch.device("cpu")))


def _seconds(iterations: int) -> float:
    start = time.perf_counter()
    for _ in range(iterations):
        _steps[0]()
    return (time.perf_counter() - start) / iterations


def milliseconds(contenders: Sequence[Contender], size: str, threads: int) -> list[float]:
    """They take turns, so that a drifting machine slows all alike. Each has a process of its own,
    because the trainer tunes its process's allocator."""
    rounds, iterations = ROUNDS[size]
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as context:
        pools = [
            context.enter_context(
                ProcessPoolExecutor(1, spawn, _build, (one, SIZES[size], threads))
            )
            for one in contenders
        ]
        times = [
            [pool.submit(_seconds, iterations).result() for pool in pools]
            for _ in range(1 + rounds)
        ]
    by_contender = zip(contenders, zip(*times[1:], strict=True), strict=True)
    return [1000 * statistics.median(own) / one.runs for one, own in by_contender]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", choices=SIZES, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    contenders = [Contender("plain"), Contender("tuned"), Contender("sweeper")]
    contenders += [Contender("sweeper", runs=4)] * (args.size == "cpu")
    times = milliseconds(contenders, args.size, args.threads)
    print("| Code | Runs in a group | ms a run | Against plain |\n|---|---|---|---|")
    for contender, taken in zip(contenders, times, strict=True):
        print(f"| {contender.code} | {contender.runs} | {taken:.1f} | {times[0] / taken:.2f}x |")


if __name__ == "__main__":
    main()

"""The λ grid's training on one GPU, every way that there is to run it. Needs no Ray and no data.

    python -m benchmarks.gpu

The plain grid at the paper's size would take most of an hour, so each way trains on random images
for a few seconds, in all its processes at once, and that rate is scaled to the grid's iterations.
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import torch

from benchmarks.step import SIZES, Contender, Size
from trainers.engine.cuda_graph import WARM_UP

PLAIN, TUNED = Contender("plain"), Contender("tuned")
FP32, BF16 = Contender("sweeper", precision="fp32"), Contender("sweeper", precision="bf16")


def graph(runs: int) -> Contender:
    return Contender("sweeper", runs, "bf16", graph=True)


@dataclass(frozen=True)
class Work:
    name: str
    size: Size
    iterations: int
    """Of all the grid's runs together."""
    ways: list[tuple[Contender, int]]
    """Each with the number of processes that share the GPU."""


PAPER = Work(
    "λ grid, `paper`, 1 seed",
    Size(64, 32, 512),
    25 * 2340,
    [
        (PLAIN, 1),
        (TUNED, 1),
        (TUNED, 2),
        (TUNED, 4),
        (FP32, 1),
        (BF16, 1),
        (graph(1), 1),
        (graph(1), 2),
        (graph(4), 1),
    ],
)
NARROW = Work(
    "λ grid, `cpu` size, 5 seeds",
    SIZES["cpu"],
    125 * 1874,
    [
        (PLAIN, 1),
        (TUNED, 4),
        (TUNED, 8),
        (TUNED, 16),
        (FP32, 8),
        (graph(1), 8),
        (graph(16), 1),
        (graph(16), 4),
    ],
)
MOST_SECONDS_TO_START = 25


def _rate(contender: Contender, size: Size, device: str, seconds: float, start: Barrier) -> float:
    def settled() -> float:
        torch.get_device_module(device).synchronize()
        return time.perf_counter()

    torch.set_num_threads(1)
    try:
        step = contender.step(size, torch.device(device))
        for _ in range(WARM_UP + 2):
            step()
        settled()
    except Exception:
        start.abort()
        raise
    start.wait(MOST_SECONDS_TO_START)
    began, iterations = time.perf_counter(), 0
    while settled() < began + seconds:
        for _ in range(4):  # between two waits, or the queue of launches would run far ahead
            step()
        iterations += 4
    return contender.runs * iterations / (settled() - began)


def rates(work: Work, device: str, seconds: float) -> Iterator[tuple[Contender, int, float]]:
    """Iterations of a run a second. A way that fails says why, and the others go on."""
    spawn = multiprocessing.get_context("spawn")
    for contender, processes in work.ways:
        processes = min(processes, os.cpu_count() or 1)
        with spawn.Manager() as manager, ProcessPoolExecutor(processes, spawn) as pool:
            arguments = contender, work.size, device, seconds, manager.Barrier(processes)
            jobs = [pool.submit(_rate, *arguments) for _ in range(processes)]
            if errors := {repr(error) for job in jobs if (error := job.exception())}:
                print(f"{contender} in {processes} failed: {'; '.join(errors)}", flush=True)
            else:
                yield contender, processes, sum(job.result() for job in jobs)


def best_seconds(work: Work, device: str = "cuda", seconds: float = 5) -> dict[str, float]:
    """Of the whole grid, by code, each run in its best way. Prints every way as it ends."""
    print(f"\n| {work.name} | Precision | Graph | Group | Processes | Grid, scaled (s) |")
    print("|---" * 6 + "|")
    best: dict[str, float] = {}
    for way, processes, rate in rates(work, device, seconds):
        taken = work.iterations / rate
        best[way.code] = min(taken, best.get(way.code, taken))
        cells = [way.code, way.precision or "", way.graph, way.runs, processes, f"{taken:.0f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return best


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU here.")
    print(torch.cuda.get_device_name(), "under PyTorch", torch.__version__)
    for work in (PAPER, NARROW):
        best = best_seconds(work)
        for code in ("plain", "tuned") if "sweeper" in best else ():
            if code in best:
                print(f"sweeper's best way is {best[code] / best['sweeper']:.1f}x {code}'s.")


if __name__ == "__main__":
    main()

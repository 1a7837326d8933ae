"""Where each method's time and memory go, on MNIST → USPS at a size that no study ships.

    python -m benchmarks.methods [METHOD ...]

All runs share one process, as they share a worker.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch

from sweeper.trial import Trial
from trainers.config import Config
from trainers.engine.hardware import keep_freed_memory
from trainers.loop.train import Training
from trainers.methods import METHODS
from trainers.uda import inputs

NARROW = {"discriminator_width": 128, "gan_width": 4, "residual_blocks": 1, "warmup_epochs": 1}
ITERATIONS = {"cycada": 60, "cogan": 150, "famcd": 150, "mcd": 300, "mmcd": 300}


def config_of(name: str, iterations: int) -> Config:
    settings = METHODS[name].Settings
    own = {key: value for key, value in NARROW.items() if key in settings.model_fields}
    return Config.model_validate(
        {
            "method": {"name": name, **own},
            "model": {"width": 12},
            "data": {"source": "mnist", "target": "usps", "image_size": 20},
            "train": {"batch_size": 48, "iterations": iterations},
        }
    )


def measure(config: Config, folder: Path) -> tuple[float, float]:
    """The seconds of a whole run, and those of its steps, which include batches and clustering."""
    files = {name: data.prepare() for name, data in inputs(config).items()}
    start, in_steps = time.process_time(), 0.0

    def clocked(step):
        def call(batch):
            nonlocal in_steps
            in_steps -= time.process_time()
            terms = step(batch)
            in_steps += time.process_time()
            return terms

        return call

    training = Training([config], [Trial(dir=folder, inputs=files)])
    for phase in training.phases:
        object.__setattr__(phase, "step", clocked(phase.step))
    for iteration in range(training.iterations):
        training.advance(iteration)
    training.save_artifacts()
    return time.process_time() - start, in_steps


def main() -> None:
    keep_freed_memory()
    torch.set_num_threads(1)
    print("| Method | CPU seconds | Outside its steps | Memory afterwards |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        measure(config_of("mpfan", 160), Path(folder))  # imports what a worker imports once
        for name in sys.argv[1:] or METHODS:
            seconds, in_steps = measure(config_of(name, ITERATIONS.get(name, 800)), Path(folder))
            megabytes = psutil.Process().memory_info().rss / 2**20
            cells = f"{name} | {seconds:.1f} | {1 - in_steps / seconds:.0%} | {megabytes:.0f} MB"
            print(f"| {cells} |", flush=True)
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()

"""The λ grid's `cpu` profile from a cold command, in sweeper and in plain PyTorch under Tune.

Needs SVHN and MNIST in SWEEPER_DATA, or a connection to download them.
"""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.plain_famcd import WARMUP_SHARE
from benchmarks.timing import STUDIES, SWEEPER, timed
from trainers.data.folders import data_folder

STUDY = [STUDIES / "lambda_grid.yaml", "--profile=cpu"]
PROFILE_ITERATIONS = 1874
"""Two epochs of MNIST's 60,000 images, in batches of 64."""


@dataclass(frozen=True)
class GridTiming:
    seconds: float
    accuracy: pd.Series
    """By λ_fa and λ_h."""


def shortened(iterations: int) -> list[str]:
    """The warm-up shrinks too, or a short run would never reach the other steps."""
    warmup = round(WARMUP_SHARE * iterations)
    settings = [f"train.iterations={iterations}", f"method.warmup_iterations={warmup}"]
    return [f"--set=config.{own}" for own in settings if iterations != PROFILE_ITERATIONS]


def in_sweeper(iterations: int, results: Path) -> GridTiming:
    """It includes decoding the data, the validators and the report."""
    timed(*SWEEPER, "plan", *STUDY, "--results", results)  # which downloads what is missing
    with tempfile.TemporaryDirectory() as raw:
        for entry in data_folder().iterdir():
            if entry.name != "prepared":
                Path(raw, entry.name).symlink_to(entry)
        with patch.dict(os.environ, SWEEPER_DATA=raw):
            seconds = timed(
                *SWEEPER, "run", *STUDY, *shortened(iterations), "--results", results
            ).seconds
    trials = pd.read_csv(results / "lambda_grid-cpu" / "trials.csv")
    return _timing(
        seconds, trials[["method.lambda_fa", "method.lambda_h", "target_accuracy"]].values
    )


def in_stock_tune(iterations: int, tuned: bool) -> GridTiming:
    command = [sys.executable, "-m", "benchmarks.stock_tune", "famcd", "--iterations", iterations]
    stock = timed(*command, *["--tuned"] * tuned)
    cells = next(line for line in reversed(stock.output.splitlines()) if line.startswith("[["))
    return _timing(stock.seconds, json.loads(cells))


def _timing(seconds: float, cells: list[list[float]]) -> GridTiming:
    return GridTiming(seconds, pd.Series({(fa, h): score for fa, h, score in cells}).sort_index())

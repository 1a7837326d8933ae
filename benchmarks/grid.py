"""FAMCD's `cpu` profile from a cold command, in sweeper and in plain PyTorch under Tune.

Needs SVHN and MNIST in SWEEPER_DATA, or a connection to download them.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.plain_famcd import WARMUP_SHARE
from benchmarks.timing import STUDIES, SWEEPER, timed
from trainers.data.folders import data_folder

PROFILE_ITERATIONS = 1874
"""Two epochs of MNIST's 60,000 images, in batches of 64."""
SEED, WEIGHTS = 7, ["method.lambda_fa", "method.lambda_h"]
type Points = list[list[float]]


def grid(lambda_fa: list[float], lambda_h: list[float]) -> list[str]:
    axes = zip(WEIGHTS, (lambda_fa, lambda_h), strict=True)
    return [f"--set=grid.{key}={values}" for key, values in axes]


def search(trials: int) -> list[str]:
    space = {key: {"low": 0.0, "high": 1} for key in WEIGHTS}
    block = {"space": space, "trials": trials, "confirm": {"seeds": 0}}
    return ["--set=grid=null", "--set=report=[]", f"--set=search={json.dumps(block)}"]


def study(options: list[str], iterations: int, results: Path) -> list[object]:
    """The warm-up shrinks too, or a short run would never reach the other steps."""
    warmup = round(WARMUP_SHARE * iterations)
    settings = [f"train.iterations={iterations}", f"method.warmup_iterations={warmup}"]
    options = [*options, f"--set=seeds=[{SEED}]", *(f"--set=config.{own}" for own in settings)]
    return [STUDIES / "lambda_grid.yaml", "--profile=cpu", *options, "--results", results]


def in_sweeper(options: list[str], iterations: int, results: Path) -> tuple[float, Points]:
    """It includes decoding the data, the validators and the report."""
    arguments = study(options, iterations, results)
    timed(*SWEEPER, "plan", *arguments)  # which downloads what is missing
    with tempfile.TemporaryDirectory() as raw:
        for entry in data_folder().iterdir():
            if entry.name != "prepared":
                Path(raw, entry.name).symlink_to(entry)
        with patch.dict(os.environ, SWEEPER_DATA=raw):
            seconds = timed(*SWEEPER, "run", *arguments).seconds
    return seconds, pd.read_csv(results / "lambda_grid-cpu" / "trials.csv")[WEIGHTS].values.tolist()


def in_stock_tune(points: Points, iterations: int, *switches: str) -> float:
    command = [sys.executable, "-m", "benchmarks.stock_tune", "famcd", "--seed", SEED]
    return timed(*command, "--points", points, "--iterations", iterations, *switches).seconds

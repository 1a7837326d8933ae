"""What a process and a working folder for each run cost, in a small project and in a large one.

    python -m benchmarks.isolation [--runs 100] [--data-files 100000]

Runs go one at a time. The yardstick is `reuse_modules: true`, which keeps one process for all runs.
Exits 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import SWEEPER, timed
from sweeper.execution.machine import this_machine
from sweeper.store.runs import Store

MOST_SECONDS_A_RUN, MOST_SECONDS_AGAIN = 0.15, 5
PROJECT_FILES, IMPORTED, OPENED = 500, 20, 10_000
MODULE = "".join(f"def layer{at}(x):\n    return x * {at}\n\n\n" for at in range(50))
TRAINER = f"""
import importlib, json
import torch

for number in range({IMPORTED}):
    importlib.import_module(f"part0.file{{number}}")

def train(config, trial):
    with open("settings.json") as file:
        width = json.load(file)["width"]
    torch.save(torch.ones(width), "last.ckpt")
    return {{"score": width}}
"""
READER = f"""
import glob, json, time

paths = sorted(glob.glob("data/*/*"))[:{OPENED}]
times = {{}}
for name in ("first", "score"):
    start = time.perf_counter()
    for path in paths:
        open(path, "rb").close()
    times[name] = (time.perf_counter() - start) / len(paths)
print(json.dumps(times))
"""
METRIC = "metric: {name: score, mode: max}\n"


@dataclass(frozen=True)
class Cost:
    """In seconds."""

    first_result: float
    each_run: float
    again: float


def write_project(folder: Path, runs: int) -> None:
    for number in range(PROJECT_FILES - 3):
        (part := folder / f"part{number // 50}").mkdir(parents=True, exist_ok=True)
        (part / f"file{number}.py").write_text(MODULE)
    (folder / "settings.json").write_text('{"width": 8}')
    (folder / "train.py").write_text(TRAINER)
    alone = f"resources: {{cpus: {this_machine().cpus}, gpus: 0}}\n"
    (folder / "study.yaml").write_text(f"trainer: train.py:train\nseeds: {runs}\n{alone}{METRIC}")


def add_bulk(folder: Path, data_files: int) -> None:
    """A repository of the code, a real environment with pip in it, and data in 100 classes."""
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-C", folder]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / ".venv"], check=True)
    for number in range(data_files):
        (label := folder / "data" / f"class{number % 100}").mkdir(parents=True, exist_ok=True)
        (label / f"{number}.jpg").write_bytes(os.urandom(2000))


def cost(folder: Path, results: Path, *overrides: str) -> Cost:
    options = [f"--set={override}" for override in overrides]
    command = [*SWEEPER, "run", folder / "study.yaml", "--results", results, *options]
    start, store = time.time(), Store(results)
    timed(*command)
    ends = sorted(r.finished_at.timestamp() for r in store.records(store.run_ids()).values())
    again = timed(*command)
    if " 0 to do" not in again.output:
        raise SystemExit(f"a finished study was trained again:\n{again.output[:1000]}")
    return Cost(ends[0] - start, (ends[-1] - ends[0]) / (len(ends) - 1), again.seconds)


def print_cost_of_opening(folder: Path, results: Path) -> None:
    (folder / "read.py").write_text(READER)
    (study := folder / "read.yaml").write_text(f"command: [python, read.py]\n{METRIC}")
    by_hand = json.loads(subprocess.check_output([sys.executable, "read.py"], cwd=folder))
    command, store = [*SWEEPER, "run", study, "--results", results], Store(results)
    timed(*command)
    (record,) = store.records(store.run_ids()).values()
    first, later = (1e6 * (record.metrics[name] - by_hand[name]) for name in ("first", "score"))
    print(f"\nTracing adds {first:.0f} µs to the first opening of a file, {later:.0f} µs later on.")
    print(f"That finished study again takes {timed(*command).seconds:.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--data-files", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small, large = scratch / "small", scratch / "large"
        for folder in (small, large):
            write_project(folder, args.runs)
        add_bulk(large, args.data_files)
        os.sync()
        kept = cost(small, scratch / "kept", "reuse_modules=true")
        traced = [cost(small, scratch / "traced"), cost(large, scratch / "bulky")]
        rows = {
            f"{PROJECT_FILES} files, one process for all runs": kept,
            f"{PROJECT_FILES} files": traced[0],
            f"With .venv, .git and {args.data_files:,} data files": traced[1],
            f"{PROJECT_FILES} files, `isolation: copy`": cost(
                small, scratch / "copied", "isolation=copy"
            ),
        }
        print("| Project | A run | Added | First result | The finished study again |")
        print("|---" * 5 + "|")
        for project, own in rows.items():
            added = f"{1000 * (own.each_run - kept.each_run):.0f} ms" * (own is not kept)
            cells = [project, f"{1000 * own.each_run:.0f} ms", added]
            cells += [f"{own.first_result:.1f} s", f"{own.again:.1f} s"]
            print(f"| {' | '.join(cells)} |", flush=True)
        print_cost_of_opening(large, scratch / "opened")
    sys.exit(
        any(
            own.each_run - kept.each_run > MOST_SECONDS_A_RUN or own.again > MOST_SECONDS_AGAIN
            for own in traced
        )
    )


if __name__ == "__main__":
    main()

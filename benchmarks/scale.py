"""Overhead a run, driver memory and the reading commands, with a trainer that does nothing.

python -m benchmarks.scale [--without-tune] [RUNS ...]      # default: 1000 10000
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import SWEEPER, timed

PATIENCE = 1.5
"""Stock Tune is stopped once it has taken this many times as long."""
TRAINER = "def train(config, trial):\n    return {'score': config['x'] + config['y']}\n"
STUDY = """
trainer: train.py:train
grid: {{x: {{from: 1, to: 20}}, y: {{from: 1, to: 10}}}}
seeds: {seeds}
metric: {{name: score, mode: max}}
"""


def against_tune(runs: int, own: float) -> str:
    tune = [sys.executable, "-m", "benchmarks.stock_tune", "trivial", "--runs", runs]
    stock = timed(*tune, limit=PATIENCE * own).seconds
    return f"{stock / own:.2f}x" if math.isfinite(stock) else f"over {PATIENCE}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--without-tune", action="store_true")
    args = parser.parse_args()
    print("| Runs | Time a run | Stock Tune takes | Driver | plan | status | report |")
    print("|---" * 7 + "|")
    for runs in args.runs:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "train.py").write_text(TRAINER)
            (study := Path(folder, "study.yaml")).write_text(STUDY.format(seeds=runs // 200))
            where = (study, "--results", Path(folder, "results"))
            ours = timed(*SWEEPER, "run", *where)
            Path(folder, "results/study/.contents").unlink()  # so that it is drawn again
            reading = [timed(*SWEEPER, name, *where) for name in ("plan", "status", "report")]
        # Stock Tune draws nothing, so the report's time is left out of ours.
        own = ours.seconds - reading[-1].seconds
        ratio = "" if args.without_tune else against_tune(runs, own)
        cells = [f"{runs:,}", f"{1000 * own / runs:.1f} ms", ratio]
        cells += [f"{ours.driver_megabytes:.0f} MB", *(f"{t.seconds:.1f} s" for t in reading)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

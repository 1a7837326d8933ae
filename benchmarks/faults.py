"""Kills the driver or a worker at random moments, then compares with an unbroken study.

    python -m benchmarks.faults [--kills 50] [--seed 0]

Exits 1 if a finished run was lost or trained again, or if a number differs.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import SWEEPER, timed
from sweeper.store.record import Record
from sweeper.store.runs import Store

TRAINER = """
import random, time, torch

def train(config, trial):
    finished = any('"status":"done"' in p.read_text() for p in trial.dir.parent.glob("*.json"))
    with open("started", "a") as log:
        print(trial.dir.parent.name, "again" if finished else "", file=log)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.Adam(model.parameters(), config["lr"])
    for _ in trial.steps(20, model, optimizer):
        loss = (model(torch.randn(8, 4)) - random.random()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        trial.report(error=loss.item())
        time.sleep(0.03)
"""
STUDY = """
trainer: train.py:train
grid: {{lr: [0.01, 0.1]}}
seeds: {seeds}
metric: {{name: error, mode: min}}
checkpoints: {{every: 0.1s}}
shared: [started]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance, kills = random.Random(args.seed), Counter[str]()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(TRAINER)
        (folder / "study.yaml").write_text(STUDY.format(seeds=2 * args.kills))
        run = [*SWEEPER, "run", str(folder / "study.yaml"), "--results"]
        store, started = Store(folder / "broken"), folder / "started"
        started.touch()
        ever_finished: dict[str, Record] = {}
        driver = None
        while kills.total() < args.kills:
            before = started.stat().st_size
            if driver is None:
                driver = psutil.Popen([*run, str(store.root)], stdout=subprocess.DEVNULL)
            if chance.random() < 0.8:  # else it may strike while Ray or a worker starts
                while started.stat().st_size == before and driver.poll() is None:
                    time.sleep(0.02)
            time.sleep(chance.uniform(0, 1.5))
            if driver.poll() is not None:
                sys.exit(f"The study ended after {kills.total()} kills.")
            with suppress(psutil.NoSuchProcess):
                workers = [p for p in driver.children(True) if p.name().startswith("ray::Job")]
                if workers and chance.random() < 0.65:
                    chance.choice(workers).kill()
                    kills["worker"] += 1
                else:
                    driver.kill()
                    driver.wait()
                    driver = None
                    kills["driver"] += 1
            ever_finished = _finished(store) | ever_finished
        if driver:
            driver.wait()
        timed(*run, store.root)
        again = started.read_text().count("again")
        starts = len(started.read_text().splitlines())
        timed(*run, folder / "unbroken")

        final, unbroken = _finished(store), _finished(Store(folder / "unbroken"))
        lost = sum(final.get(run_id) != record for run_id, record in ever_finished.items())
        again += sum(
            sum(attempt.status == "done" for attempt in store.attempts(run_id)) - 1
            for run_id in final
        )
        curves = {record.key: record.curve for record in final.values()}
        again += len(final) - len(curves)  # under another id
        differing = sum(curves.get(record.key) != record.curve for record in unbroken.values())
    print(f"Killed the driver {kills['driver']} times and a worker {kills['worker']} times.")
    print(f"{len(unbroken)} runs, started {starts} times in all.")
    print(f"Lost: {lost}. Trained again: {again}. Curves that differ: {differing}.")
    sys.exit(bool(lost or again or differing))


def _finished(store: Store) -> dict[str, Record]:
    return {i: r for i, r in store.records(store.run_ids()).items() if r.status == "done"}


if __name__ == "__main__":
    main()

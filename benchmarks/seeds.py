"""This simulates ablations under a range of seeds, and compares them with a fixed number."""

import argparse
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from sweeper.report.analysis import Analysis
from sweeper.report.open_cells import open_cells
from sweeper.store.plan import Cell, Plan
from sweeper.store.record import Record
from sweeper.study.load import load_study

EFFECTS = {
    "clear effects": [-8, -5, -3, -2, -1],
    "one does nothing": [-8, -5, -3, -2, 0],
    "all do nothing": [0] * 5,
}
"""These are points of a score near 80. A run's own noise is 0.5, and a seed's is 1."""
MOST = 20


def analyse(values: np.ndarray, seeds: object, counts: list[int]) -> Analysis:
    variants = {str(cell): {"x": cell} for cell in range(len(values))}
    given = {"trainer": "uda", "metric": {"name": "a", "mode": "max"}, "variants": variants}
    cells = [
        Cell(variant=name, runs={seed: f"{name}-{seed}" for seed in range(count)})
        for name, count in zip(variants, counts, strict=True)
    ]
    fixed = {"status": "done", "trainer": "uda", "config": {}, "code": "", "seconds": 1}
    records = {
        run: Record(
            run_id=run, seed=seed, curve=[{"a": own[seed]}], finished_at=datetime.now(UTC), **fixed
        )
        for cell, own in zip(cells, values, strict=True)
        for seed, run in cell.runs.items()
    }
    plan = Plan(study=load_study(given | {"seeds": seeds}).study, cells=cells)
    return Analysis(plan, records, Path)


def simulate(effects: list[int], rng: np.random.Generator) -> Counter[str]:
    cells, seeds = len(effects) + 1, {"min": 3, "max": MOST}
    values = np.c_[[0, *effects]] + rng.normal(80, 1, MOST) + rng.normal(0, 0.5, (cells, MOST))
    counts = [3] * cells
    while more := open_cells(analysis := analyse(values, seeds, counts)):
        for cell in more:
            counts[cell] = min(look for look in analysis.study.looks if look > counts[cell])
    rows = analysis.effects["ablation"]
    fixed = analyse(values, MOST, [MOST] * cells).effects["ablation"]
    truth = np.where(np.array(effects) < 0, "worse", "unresolved")
    return Counter(
        {
            "runs": sum(counts) / (cells * MOST),
            "the same verdicts": (rows.verdict == fixed.verdict).mean(),
            "studies with a false verdict": (rows.resolved & (rows.verdict != truth)).any(),
            "intervals that cover": ((rows.ci_low <= effects) & (rows.ci_high >= effects)).mean(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    for name, effects in EFFECTS.items():
        total = Counter[str]()
        for _ in range(studies):
            total.update({key: float(own) for key, own in simulate(effects, rng).items()})
        print(name, *(f"{key} {own / studies:.1%}" for key, own in total.items()), sep=" | ")

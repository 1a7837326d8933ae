"""How much of the λ grid's training a pruned search needs to come within noise of its best.

    python -m benchmarks.search [--profile demo] [--seeds 3] [--repeats 20]

Trains the grid, if need be. The searches then draw from the grid's own values, so each run they
ask for is on record, and a pruned run is charged for the iterations up to its pruning.
"""

import argparse
import math
import statistics
from pathlib import Path

import sweeper
from benchmarks.timing import STUDIES
from sweeper.commands.sweeps import open_sweep
from sweeper.store.runs import Store
from sweeper.study.load import load_study

GRID, METRIC = STUDIES / "lambda_grid.yaml", "target_accuracy"
RANGE = "{low: 0, high: 1, step: 0.25}"
CONTENDERS = [("random", "none"), ("tpe", "none"), ("tpe", "median"), ("tpe", "asha")]


def choices(
    args: argparse.Namespace, sampler: str, pruner: str, repeat: int
) -> list[tuple[float, float]]:
    """After each point of one search: the iterations spent, and the mean of its choice so far."""
    space = f"{{method.lambda_fa: {RANGE}, method.lambda_h: {RANGE}}}"
    rules = f"sampler: {sampler}, pruner: {pruner}, seed: {repeat}, parallel: 2"
    search = f"search={{space: {space}, trials: 25, confirm: {{seeds: 0}}, {rules}}}"
    loaded = load_study(
        GRID, args.profile, ["grid=null", "report=[]", f"seeds={args.seeds}", search]
    )
    store = Store(args.results)
    with open_sweep(loaded, store, lambda _: False) as sweep:
        plan = sweep.plan()
    records, spent, best, history = store.records_of(plan), 0.0, -math.inf, []
    for cell in plan.cells:
        own = [records[run_id] for run_id in cell.runs.values()]
        spent += sum(record.metrics["iteration"] for record in own)
        if all(record.status == "done" for record in own):
            best = max(best, statistics.fmean(record.metrics[METRIC] for record in own))
        history.append((spent, best))
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="demo")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--results", type=Path, default=Path("results"))
    args = parser.parse_args()

    options = {"profile": args.profile, "set": {"seeds": args.seeds}, "results": args.results}
    grid = sweeper.run(GRID, quiet=True, **options)
    means, whole = grid.summary["mean"], grid.trials["iteration"].sum()
    # The standard error of a difference between two cells of typical spread.
    noise = grid.summary["std"].median() * math.sqrt(2 / args.seeds)
    enough = means.max() - noise
    print(f"Best {means.max():.1f}, noise {noise:.1f}: {(means >= enough).sum()} of 25 cells pass.")
    print(
        "| Sampler | Pruner | Median share of the grid | Worst | Within a third | All 25 points |"
    )
    print("|---" * 6 + "|")
    for sampler, pruner in CONTENDERS:
        searches = [choices(args, sampler, pruner, repeat) for repeat in range(args.repeats)]
        shares = [
            next((spent / whole for spent, best in history if best >= enough), math.inf)
            for history in searches
        ]
        in_all = statistics.median(history[-1][0] / whole for history in searches)
        within = f"{sum(share <= 1 / 3 for share in shares)} of {args.repeats}"
        cells = [f"{statistics.median(shares):.0%}", f"{max(shares):.0%}", within, f"{in_all:.0%}"]
        print(f"| {sampler} | {pruner} | {' | '.join(cells)} |".replace("inf%", "never"))


if __name__ == "__main__":
    main()

"""Every speed target, as one table. All of it takes hours on two cores.

    python -m benchmarks.targets [PART ...] [--length 0.1] [--results DIR]

Needs SVHN and MNIST in SWEEPER_DATA, or a connection to download them.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from benchmarks import gpu, grid, sharing, short_runs, step
from benchmarks.timing import SWEEPER, timed

Row = tuple[str, str, str, str, bool | None]
"""Work, against what, target, measured, and whether that meets the target."""
SEARCH_TRIALS = 8


def ratio(work: str, against: str, target: float, theirs: float, ours: float) -> Row:
    measured = f"{theirs / ours:.2f}x ({ours:.4g} s against {theirs:.4g} s)"
    return work, against, f"{target:g}x", measured, theirs / ours >= target


def grid_rows(
    lambda_h: list[float], targets: dict[str, int], results: Path, length: float
) -> Iterator[Row]:
    """The values and the seed are none that the study has."""
    iterations, options = round(length * grid.PROFILE_ITERATIONS), grid.grid([0.1, 0.6], lambda_h)
    ours, points = grid.in_sweeper(options, iterations, results)
    for against, target in targets.items():
        theirs = grid.in_stock_tune(points, iterations, *["--tuned"] * (against == "tuned"))
        yield ratio(f"λ grid, {len(points)} cells", against, target, theirs, ours)
    if "tuned" in targets:
        yield from command_rows(grid.study(options, iterations, results))


def command_rows(study: list[object]) -> Iterator[Row]:
    for name, target, command in [
        ("`--help`", 0.3, ["--help"]),
        ("`plan`", 3, ["plan", *study]),
        ("A finished study again", 5, ["run", *study]),
    ]:
        seconds = statistics.median(timed(*SWEEPER, *command).seconds for _ in range(3))
        yield name, "", f"{target:g} s", f"{seconds:.2f} s", seconds <= target


def search(results: Path, length: float) -> Iterator[Row]:
    iterations = round(length * grid.PROFILE_ITERATIONS)
    ours, points = grid.in_sweeper(grid.search(SEARCH_TRIALS), iterations, results)
    theirs = grid.in_stock_tune(points, iterations, "--optuna")
    yield ratio(f"A search of {len(points)} trials", "plain, with Optuna", 3, theirs, ours)


def users_function(results: Path, _: float) -> Iterator[Row]:
    taken, work = short_runs.seconds(results), f"{short_runs.RUNS} short runs of a torch function"
    yield ratio(work, "Optuna, a process a run", 2, taken["Optuna"], taken["sweeper"])
    yield ratio("The same with `reuse_modules`", "Tune", 1, taken["Tune"], taken["reuse_modules"])


def paper_step(*_: object) -> Iterator[Row]:
    contenders = [step.Contender("plain"), step.Contender("sweeper")]
    theirs, ours = step.milliseconds(contenders, "paper", threads=2)
    yield ratio("One iteration at paper size, batch 128", "plain", 4, theirs / 1000, ours / 1000)


def shared_stages(results: Path, length: float) -> Iterator[Row]:
    for name in sharing.NAMES:
        taken = sharing.seconds(name, round(length * sharing.PROFILE_ITERATIONS), results / name)
        yield ratio(f"`{name}`", "each run alone", 4, *taken)


def on_gpu(*_: object) -> Iterator[Row]:
    for work, targets in [(gpu.PAPER, {"plain": 5, "tuned": 2}), (gpu.NARROW, {"tuned": 8})]:
        best, name = (
            gpu.best_seconds(work) if torch.cuda.is_available() else {},
            f"{work.name}, GPU",
        )
        for against, target in targets.items():
            if {against, "sweeper"} <= best.keys():
                yield ratio(f"{name}, scaled", against, target, best[against], best["sweeper"])
            else:
                yield name, against, f"{target}x", "not measured", None
        if work is gpu.PAPER:
            seconds = best.get("sweeper")
            measured = f"{seconds:.0f} s, scaled" if seconds else "not measured"
            yield name, "", "600 s", measured, seconds and seconds < 600


PARTS = {
    "step": paper_step,
    "small": partial(grid_rows, [0.2, 0.7], {"plain": 3}),
    "grid": partial(grid_rows, [0.2, 0.4, 0.7, 0.9], {"plain": 4, "tuned": 3}),
    "search": search,
    "function": users_function,
    "sharing": shared_stages,
    "gpu": on_gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--results", type=Path, help="a new folder to keep the runs in")
    parser.add_argument("--length", type=float, default=1, help="this share of the iterations")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"no part is named {', '.join(unknown)}")
    if args.results and args.results.exists():
        parser.error(f"{args.results} exists, and its finished runs would not be timed")
    print("| Work | Against | Target | Measured | Met |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts or PARTS:
            folder = (args.results or Path(scratch)).absolute() / name
            for *cells, met in PARTS[name](folder, args.length):
                verdict = "" if met is None else "yes" if met else "**no**"
                print(f"| {' | '.join(cells)} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()

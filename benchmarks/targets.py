"""Every speed target, as one table. All of it takes an hour and a half on two cores.

    python -m benchmarks.targets [PART ...] [--results DIR]

Needs SVHN and MNIST in SWEEPER_DATA, or a connection to download them.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks import gpu, grid, sharing, step
from benchmarks.timing import SWEEPER, timed

Row = tuple[str, str, str, str, bool | None]
"""Work, against what, target, measured, and whether that meets the target."""
SHORT_ITERATIONS = 150


def ratio(work: str, against: str, target: float, theirs: float, ours: float) -> Row:
    measured = f"{theirs / ours:.2f}x ({ours:.4g} s against {theirs:.4g} s)"
    return work, against, f"{target:g}x", measured, theirs / ours >= target


def grid_rows(work: str, iterations: int, results: Path, accuracy: bool) -> Iterator[Row]:
    ours = grid.in_sweeper(iterations, results)
    for against, target in {"plain": 3, "tuned": 2}.items():
        theirs = grid.in_stock_tune(iterations, tuned=against == "tuned")
        yield ratio(work, against, target, theirs.seconds, ours.seconds)
        if accuracy:
            # No verdict: a side's cells all start from one seed's weights, so they are one sample.
            means = f"{ours.accuracy.mean():.1f} against {theirs.accuracy.mean():.1f}"
            yield "its mean accuracy, one seed", against, "", means, None


def full_grid(results: Path) -> Iterator[Row]:
    return grid_rows("λ grid, `cpu`", grid.PROFILE_ITERATIONS, results, accuracy=True)


def short_grid(results: Path) -> Iterator[Row]:
    work = f"λ grid, {SHORT_ITERATIONS} iterations"
    yield from grid_rows(work, SHORT_ITERATIONS, results, accuracy=False)
    study = [*grid.STUDY, *grid.shortened(SHORT_ITERATIONS), "--results", results]
    for name, target, command in [
        ("`--help`", 0.3, ["--help"]),
        ("`plan`", 3, ["plan", *study]),
        ("A finished study again", 5, ["run", *study]),
    ]:
        seconds = statistics.median(timed(*SWEEPER, *command).seconds for _ in range(3))
        yield name, "", f"{target:g} s", f"{seconds:.2f} s", seconds <= target


def paper_step(_: Path) -> Iterator[Row]:
    contenders = [step.Contender("plain"), step.Contender("sweeper")]
    theirs, ours = step.milliseconds(contenders, "paper", threads=2)
    yield ratio("One iteration at paper size, batch 128", "plain", 4, theirs / 1000, ours / 1000)


def shared_stages(results: Path) -> Iterator[Row]:
    for name in sharing.NAMES:
        saving = sharing.saving(name, results / name)
        share = (saving.off - saving.on) / saving.allowed
        times = f"{saving.on:.0f} s against {saving.off:.0f} s, of {saving.allowed:.0f} s to save"
        yield (
            f"`{name}`",
            "sharing off",
            "90% of the saving",
            f"{share:.0%} ({times})",
            share >= 0.9,
        )


def on_gpu(_: Path) -> Iterator[Row]:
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
    "short": short_grid,
    "sharing": shared_stages,
    "gpu": on_gpu,
    "grid": full_grid,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--results", type=Path, help="a new folder to keep the runs in")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"no part is named {', '.join(unknown)}")
    if args.results and args.results.exists():
        parser.error(f"{args.results} exists, and its finished runs would not be timed")
    print("| Work | Against | Target | Measured | Met |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts or PARTS:
            for *cells, met in PARTS[name]((args.results or Path(scratch)).absolute() / name):
                verdict = "" if met is None else "yes" if met else "**no**"
                print(f"| {' | '.join(cells)} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()

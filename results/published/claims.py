"""Prints the table of docs/claims.md, from the published trials.

    python results/published/claims.py

A claim is one or more differences that it expects to be positive, each taken seed by seed.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from scipy.stats import ttest_1samp

HERE = Path(__file__).parent
FA, H = "method.lambda_fa", "method.lambda_h"
Claim = tuple[str, Mapping[str, pd.Series]]


def trials(study: str) -> pd.DataFrame:
    return pd.read_csv(HERE / f"{study}-cpu" / "trials.csv")


def by_seed(runs: pd.DataFrame, key: str) -> pd.DataFrame:
    """A column for each value of `key`, averaged over all other axes."""
    return runs.pivot_table("target_accuracy", "seed", key)


def ahead(mine: pd.Series, others: pd.DataFrame, name: str = "{}") -> dict[str, pd.Series]:
    return {name.format(other): mine - others[other] for other in others}


def famcd_claims() -> Iterator[Claim]:
    grid = trials("lambda_grid")
    by_h = by_seed(grid, H)
    yield "The entropy term helps", {"λ_h = 0": by_h.drop(columns=0).mean(axis=1) - by_h[0]}
    by_h = by_seed(grid[grid[FA] > 0], H)
    middle = by_h[[0.5, 0.75]].mean(axis=1)
    yield (
        "With λ_fa > 0, λ_h is best at 0.5 to 0.75",
        ahead(middle, by_h[[0, 0.25, 1]], "λ_h = {:g}"),
    )
    by_fa = by_seed(grid[grid[H] > 0], FA)
    others = by_fa.drop(columns=0.25)
    yield "With λ_h > 0, λ_fa is best at 0.25", ahead(by_fa[0.25], others, "λ_fa = {:g}")
    cells = grid.pivot_table("target_accuracy", "seed", [FA, H])
    yield "The two terms improve on MCD's losses", {"both at 0": cells[0.25, 0.5] - cells[0, 0]}
    parts = by_seed(trials("famcd_ablation"), "variant")
    yield "FAMCD's network beats MCD's", ahead(parts["full"], parts[["MCD's network"]])
    steps = by_seed(trials("famcd_steps"), "method.generator_steps")
    yield "Repeating step 3 four times helps", {"once": steps[4] - steps[1]}
    skewed = by_seed(trials("famcd_skew"), H)
    yield "A skewed target does better without λ_h", {"λ_h = 1": skewed[0] - skewed[1]}


def mpfan_claims() -> Iterator[Claim]:
    methods = by_seed(trials("mpfan_table2"), "variant")
    plain, with_icl = methods["MPFAN"], methods["MPFAN + ICL"]
    for other in ("Source only", "RevGrad", "ADDA", "MSTN", "PFAN"):
        yield f"On Office-31, MPFAN + ICL beats {other}", ahead(with_icl, methods[[other]])
    yield "On Office-31, ICL helps", {"no ICL": with_icl - plain}
    without = methods["MPFAN, no contrastive term"]
    yield "On Office-31, the contrastive term helps", {"none": plain - without}
    digits = by_seed(trials("mpfan_ablation"), "variant")
    for part, variant in {
        "ICL": "no ICL",
        "pruning": "no pruning",
        "the contrastive term": "no contrastive term",
    }.items():
        yield f"On digits, {part} helps", ahead(digits["full"], digits[[variant]])
    parts = by_seed(trials("mpfan_partitions"), "variant")
    several = parts["several partitions"]
    yield "Several partitions a class beat one", ahead(several, parts[["one partition"]])


def row(claim: str, differences: Mapping[str, pd.Series]) -> str:
    """One refuted difference refutes a claim, so the level is split among them (Bonferroni)."""
    level = 1 - 0.05 / len(differences)
    intervals = {
        name: ttest_1samp(gaps, 0).confidence_interval(level) for name, gaps in differences.items()
    }
    weakest = min(
        differences, key=lambda name: (intervals[name].high >= 0, differences[name].mean())
    )
    low, high = intervals[weakest]
    holds = all(interval.low > 0 for interval in intervals.values())
    verdict = "supported" if holds else "not supported" if high < 0 else "unresolved"
    gap = f"{differences[weakest].mean():+.1f} ({low:+.1f} to {high:+.1f})".replace("-", "−")
    return f"| {claim} | **{verdict}** | {weakest} | {gap} |"


if __name__ == "__main__":
    print("| Claim | Verdict | Against | Points gained (interval) |\n|---|---|---|---|")
    print(*(row(*claim) for claim in (*famcd_claims(), *mpfan_claims())), sep="\n")

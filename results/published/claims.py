"""Prints the tables of docs/claims.md, from the published trials.

    python results/published/claims.py

A claim is one or more differences that it expects to be positive, each taken seed by seed.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from scipy.stats import linregress, ttest_1samp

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

    skew = trials("famcd_skew")
    skewed = by_seed(skew[skew["data.target_imbalance"] == 30], H)
    fall = skewed.apply(lambda own: -linregress(own.index, own).slope, axis=1)
    yield "A larger λ_h harms a skewed target", {"fitted, λ_h = 0 over 1": fall}
    steps = by_seed(trials("famcd_steps"), "method.generator_steps")
    yield "Repeating step 3 four times helps", {"once": steps[4] - steps[1]}
    parts = by_seed(trials("famcd_ablation"), "variant")
    yield "Its network beats MCD's", ahead(parts["full"], parts[["MCD's network"]])
    table = trials("famcd_table1")
    for other in ("DANN", "ADDA", "CoGAN", "CyCADA", "MCD", "MMCD"):
        tasks = table.loc[table["variant"] == other, "task"]
        methods = by_seed(table[table["task"].isin(tasks)], "variant")
        yield f"FAMCD beats {other}", ahead(methods["FAMCD"], methods[[other]])


def mpfan_claims() -> Iterator[Claim]:
    for data, study in {"digits": "mpfan_table1", "Office-31": "mpfan_table2"}.items():
        methods = by_seed(trials(study), "variant")
        plain, with_icl = methods["MPFAN"], methods["MPFAN + ICL"]
        for other in ("Source only", "RevGrad", "ADDA", "MSTN", "PFAN"):
            yield f"On {data}, MPFAN + ICL beats {other}", ahead(with_icl, methods[[other]])
        yield f"On {data}, ICL helps", {"no ICL": with_icl - plain}
        without = methods["MPFAN, no contrastive term"]
        yield f"On {data}, the contrastive term helps", {"none": plain - without}
    parts = by_seed(trials("mpfan_ablation"), "variant")
    yield "Several partitions a class beat one", ahead(parts["full"], parts[["one partition"]])
    yield "Pruning pseudo-labels helps", ahead(parts["full"], parts[["no pruning"]])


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


def regrets(study: str, config: list[str]) -> pd.Series:
    """Of each validator and of a random choice, averaged over the study's tasks."""
    runs = trials(study)
    means = runs.pivot_table("target_accuracy", config, "task" if "task" in runs else None)
    chosen = pd.read_csv(HERE / f"{study}-cpu" / "validators.csv")
    lost = chosen.groupby("validator", sort=False)["regret"].mean()
    lost["chance"] = (means.max() - means.mean()).mean()
    return lost


if __name__ == "__main__":
    for paper, claims in {"FAMCD": famcd_claims(), "MPFAN": mpfan_claims()}.items():
        print(f"| {paper} | Verdict | Against | Points gained (interval) |\n|---|---|---|---|")
        print(*(row(*claim) for claim in claims), sep="\n", end="\n\n")
    choices = {
        "λ grid": regrets("lambda_grid", [FA, H]),
        "FAMCD's methods": regrets("famcd_table1", ["variant"]),
        "MPFAN's methods": regrets("mpfan_table1", ["variant"]),
    }
    print(f"| Validator | {' | '.join(choices)} | Mean |\n|---|---|---|---|---|")
    for name, lost in pd.DataFrame(choices).iterrows():
        print(f"| `{name}` | {' | '.join(f'{one:.1f}' for one in [*lost, lost.mean()])} |")

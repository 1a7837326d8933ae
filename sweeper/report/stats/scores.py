"""These functions summarise one metric of each cell over its seeds."""

import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

SIGN = {"max": 1, "min": -1}
REASONS = {"pending": "missing", "done": "not reported"}


def by_seed(runs: pd.DataFrame, cells: pd.Index) -> pd.DataFrame:
    """Lays out the runs' `value` with a row a cell and a column a seed, which pairs them."""
    return runs.pivot(columns="seed", values="value").reindex(cells).astype(float)


def summarise(runs: pd.DataFrame, planned: pd.Series) -> pd.DataFrame:
    """Returns the scores of each cell in `planned`, which says how many seeds it should have.

    `lost` counts why the other seeds have no `value`, and `note` says so in words. Cells with
    the same `first_run` share their runs.
    """
    rows = by_seed(runs, planned.index).to_numpy().tolist()
    moments = [_moments([value for value in row if not math.isnan(value)]) for row in rows]
    scores = pd.DataFrame(moments, planned.index, ["n", "mean", "std"], dtype=float)
    lost: dict[int, Counter[str]] = defaultdict(Counter)
    for cell, status in runs.status[runs.value.isna()].items():
        lost[cell][REASONS.get(status, status)] += 1
    for cell in runs.index[runs.short & runs.value.notna()]:
        lost[cell]["stopped early"] += 1
    listed = runs.run_id.groupby(level="cell")
    unlisted = planned - listed.size().reindex(planned.index, fill_value=0)
    for cell, number in unlisted[unlisted > 0].items():  # Pruning one seed cancels the others.
        lost[cell]["pruned" if "pruned" in lost[cell] else "missing"] += number
    return scores.assign(
        n=scores.n.astype(int),
        planned=planned,
        complete=(scores.n > 0) & ~scores.index.isin(list(lost)),
        lost=[lost[cell] for cell in scores.index],
        note=[_note(lost[cell], n) for cell, n in scores.n.items()],
        first_run=listed.first(),
    )


def merit(scores: pd.DataFrame, mode: str) -> pd.Series:
    """Signs the means so that higher is better. A cell that lost a seed is below every other."""
    return (SIGN[mode] * scores["mean"]).where(scores.complete, -np.inf)


def _moments(values: list[float]) -> tuple[int, float, float]:
    """The sums are exact, so that cells with the same values in another order tie."""
    n = len(values)
    mean = math.fsum(value / n for value in values) if n else math.nan
    if len(set(values)) < 2:
        return n, mean, 0 if n > 1 else math.nan
    return n, mean, math.hypot(*(value - mean for value in values)) / math.sqrt(n - 1)


def _note(lost: Counter[str], finished: int) -> str:
    if not finished and len(lost) == 1:
        return next(iter(lost))
    return ", ".join(f"{number} {reason}" for reason, number in lost.items())

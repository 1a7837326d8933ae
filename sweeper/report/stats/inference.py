"""These functions apply scipy's and statsmodels' tests to frames with a column for each seed."""

import gc
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000


def t_test(values: pd.DataFrame) -> pd.DataFrame:
    """Gives each row's mean a 95% interval and a two-sided p-value against zero.

    NaN is a lost seed. A `constant` row has no noise to be tested against, but for rounding.
    """
    matrix = values.to_numpy(dtype=float)
    sizes, found = np.isfinite(matrix).sum(axis=1), np.full((len(matrix), 5), np.nan)
    # Rows of one size share a call, since scipy's own `nan_policy` takes them one at a time.
    for size in set(sizes) - {0}:
        rows = matrix[sizes == size]
        rows = rows[np.isfinite(rows)].reshape(-1, size)
        if size == 1:
            found[sizes == size, 0] = rows[:, 0]
            continue
        with warnings.catch_warnings(action="ignore"):
            test = stats.ttest_1samp(rows, 0, axis=1)
            usual = [rows.mean(1), rows.std(1, ddof=1), *test.confidence_interval(), test.pvalue]
        # Equal values would give 0/0, or rounding noise.
        first = rows[:, 0]
        exact = [first, np.zeros(len(rows)), first, first, first == 0]
        found[sizes == size] = np.where((first == rows.T).all(axis=0), exact, usual).T
    tests = pd.DataFrame(found, values.index, ["mean", "std", "ci_low", "ci_high", "p"])
    return tests.assign(n=sizes, constant=found[:, 1] <= 1e-9 * abs(found[:, 0]))


def holm(p: pd.Series) -> pd.Series:
    """Corrects a family of p-values (Holm, 1979).

    One that is still unknown counts too, so a half-finished study is judged no more leniently.
    """
    gc.freeze()  # statsmodels runs a full collection, which would take far longer than the test.
    try:
        return p.mask(p.notna(), multipletests(p.fillna(1), method="holm")[1])
    finally:
        gc.unfreeze()


def seeds_needed(tests: pd.DataFrame, family: int) -> pd.Series:
    """Finds the seeds that give 80% power at Holm's strictest level, were each effect as seen.

    More than `MOST_SEEDS` comes back as `MOST_SEEDS + 1`.
    """
    effect = (tests["mean"].abs() / tests["std"]).where(tests["std"] > 0, 0).to_numpy()
    # This bisects all rows at once, where `solve_power` would take seconds for thousands.
    too_few, enough = np.ones(len(tests), int), np.full(len(tests), MOST_SEEDS + 1)
    while (enough - too_few > 1).any():
        middle = (too_few + enough + 1) // 2
        power = TTestPower().power(effect, middle, ALPHA / family / 2, alternative="larger")
        weak = power < POWER  # Far in its tail, scipy gives NaN for a power of 1.
        too_few, enough = np.where(weak, middle, too_few), np.where(weak, enough, middle)
    return np.maximum(tests.n + 1, enough)


def rank_correlation(first: pd.Series, second: pd.Series) -> float:
    """Returns Spearman's, or NaN if a side never varies or for two values, which always give ±1."""
    if len(first) < 3 or first.nunique() < 2 or second.nunique() < 2:
        return np.nan
    return float(stats.spearmanr(first, second).statistic)

"""These functions apply scipy's and statsmodels' tests to frames with a column for each seed."""

import gc
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000


@dataclass(frozen=True)
class Design:
    overlap: float = 0
    """Folds share training data, which adds this to 1/n in a variance (Nadeau and Bengio, 2003)."""
    rounding: float = 0
    """Differences that lie within this of each other may be equal but for rounding."""
    looks: tuple[int, ...] = ()
    """A test may be made after each of these numbers of seeds."""

    def share(self, n: Any) -> Any:
        """Returns the share of the error rate that a test on n seeds may spend.

        The last look has half, so that a small effect loses little power to the earlier ones.
        """
        if len(self.looks) < 2:
            return 1
        return np.where(n == self.looks[-1], 0.5, 0.5 / (len(self.looks) - 1))

    @classmethod
    def of(cls, values: pd.DataFrame, are_folds: bool, looks: tuple[int, ...] = ()) -> Design:
        found = values.to_numpy()[np.isfinite(values.to_numpy())]
        exact = (10.0**-d for d in range(2, 9) if np.allclose(found, found.round(d), 1e-13, 0))
        single_precision = 2.5e-7 * np.median(abs(found)) if len(found) else 0
        # Values of one or no decimal are taken to be exact.
        printed = 0 if np.allclose(found, found.round(1), 1e-13, 0) else next(exact, 0)
        overlap = are_folds / max(values.shape[1] - 1, 1)
        return cls(overlap, max(1.01 * printed, single_precision), looks)


def t_test(values: pd.DataFrame, design: Design = Design()) -> pd.DataFrame:
    """Gives each row's mean a 95% interval and a two-sided p-value against zero.

    NaN is a lost seed. A `constant` row has no noise to be tested against, and so no p-value.
    """
    matrix = np.ma.masked_invalid(values.assign(none=np.nan).to_numpy(dtype=float))
    n, low, high = matrix.count(axis=1), matrix.min(axis=1), matrix.max(axis=1)
    # Equal values would give rounding noise.
    is_equal = (low == high).filled(False)
    mean = np.where(is_equal, low.filled(np.nan), matrix.mean(axis=1).filled(np.nan))
    with warnings.catch_warnings(action="ignore"):
        std = np.where(is_equal & (n > 1), 0, matrix.std(axis=1, ddof=1).filled(np.nan))
        error = std * np.sqrt(1 / n + design.overlap)
        reach = stats.t.isf(ALPHA * design.share(n) / 2, n - 1) * error
        p = np.minimum(1, 2 * stats.t.sf(abs(mean) / error, n - 1) / design.share(n))
    rounding = np.maximum(design.rounding, 1e-9 * abs(mean))
    constant = ((high - low).filled(np.inf) <= rounding) & (n > 1)
    columns = {"mean": mean, "std": std, "ci_low": mean - reach, "ci_high": mean + reach}
    columns |= {"p": np.where(constant, np.nan, p), "n": n, "constant": constant}
    return pd.DataFrame(columns, values.index)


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

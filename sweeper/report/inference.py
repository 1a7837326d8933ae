"""Intervals, tests and power, on plain numbers."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # `scipy.special` loads on first use; `scipy.stats` would take a second.

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% t interval, and the two-sided p-value against zero. NaN is unknown."""

    n: int = 0
    mean: float = math.nan
    std: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan

    @property
    def constant(self) -> bool:
        """The same on every seed, but for rounding: there is no noise to test it against."""
        return self.std <= 1e-9 * abs(self.mean)


def estimate(samples: Sequence[Sequence[float]]) -> list[Estimate]:
    """Samples of one size share a call to scipy, which matters at 10,000 of them."""
    by_size = defaultdict(list)
    for index, sample in enumerate(samples):
        by_size[len(sample)].append(index)
    found = [Estimate(1, sample[0]) if len(sample) == 1 else Estimate() for sample in samples]
    for size, indices in by_size.items():
        if size < 2:
            continue
        values = np.array([samples[index] for index in indices], dtype=float)
        with np.errstate(all="ignore"):
            # Equal values would give 0/0, or rounding noise.
            flat = np.ptp(values, axis=1) == 0
            mean = np.where(flat, values[:, 0], values.mean(axis=1))
            std = np.where(flat, 0, values.std(axis=1, ddof=1))
            error = std / math.sqrt(size)
            reach = error * _critical_t(size, ALPHA)
            p = np.where(flat, mean == 0, 2 * scipy.special.stdtr(size - 1, -abs(mean) / error))
            columns = (mean, std, mean - reach, mean + reach, p)
        for index, row in zip(indices, np.column_stack(columns).tolist(), strict=True):
            found[index] = Estimate(size, *row)
    return found


def _critical_t(size: int | np.ndarray, level: float) -> np.ndarray:
    """What a two-sided t-test of `size` values must exceed."""
    return -scipy.special.stdtrit(size - 1, level / 2)


def estimate_family(differences: Sequence[Sequence[float]]) -> list[Estimate]:
    """As `estimate`, with p-values corrected over the family (Holm, 1979).

    A member with too few values to test still counts, so that a half-finished study is judged
    no more leniently than the finished one.
    """
    estimates = estimate(differences)
    raw = np.nan_to_num([each.p for each in estimates], nan=1)
    order = np.argsort(raw)
    corrected = np.empty_like(raw)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)).clip(max=1)
    return [
        each if math.isnan(each.p) else replace(each, p=p)
        for each, p in zip(estimates, corrected.tolist(), strict=True)
    ]


def seeds_needed(differences: Sequence[Estimate], family: int) -> list[int]:
    """The seeds that give 80% power at Holm's strictest level, were each effect as observed.

    More than `MOST_SEEDS` comes back as `MOST_SEEDS + 1`.
    """
    if not differences:
        return []
    sizes = np.arange(2, MOST_SEEDS + 1)
    critical = _critical_t(sizes, ALPHA / family)

    def needed(difference: Estimate) -> int:
        effect = abs(difference.mean) / difference.std if difference.std else 0

        def suffices(index: int) -> bool:
            n = sizes[index]
            missed = scipy.special.nctdtr(n - 1, effect * math.sqrt(n), critical[index])
            return not missed > 1 - POWER  # Far in its tail, scipy gives NaN for 0.

        return max(difference.n + 1, 2 + bisect_left(range(len(sizes)), True, key=suffices))

    return [needed(difference) for difference in differences]


def ranks(values: Sequence[float]) -> np.ndarray:
    """From 1; equal values share the mean of their ranks."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[index]


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float:
    """Spearman's. NaN for two values, which always give ±1, and where one side never varies."""
    if len(first) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return math.nan
    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])

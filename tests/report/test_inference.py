import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from sweeper.report.inference import (
    MOST_SEEDS,
    Estimate,
    estimate,
    estimate_family,
    rank_correlation,
    ranks,
    seeds_needed,
)


def test_an_interval_and_a_p_value_worked_by_hand():
    # Mean 2, std 1, t = 2√3. With 2 degrees of freedom p = 1 - t/√(2 + t²), and t* = 4.302653.
    (found,) = estimate([[1, 2, 3]])
    assert (found.n, found.mean, found.std) == (3, 2, 1)
    assert found.low == pytest.approx(2 - 4.302653 / math.sqrt(3))
    assert found.high == pytest.approx(2 + 4.302653 / math.sqrt(3))
    assert found.p == pytest.approx(1 - math.sqrt(12 / 14))


def test_too_few_or_equal_values():
    none, one, zeros, equal = estimate([[], [4.0], [0, 0, 0], [0.8, 0.8, 0.8]])
    assert none.n == 0 and math.isnan(none.mean)
    assert one.mean == 4 and all(map(math.isnan, (one.std, one.low, one.high, one.p)))
    assert zeros == Estimate(3, 0, 0, 0, 0, 1)
    assert equal == Estimate(3, 0.8, 0, 0.8, 0.8, 0)


@pytest.mark.parametrize("size", [1, 30])
def test_holm_agrees_with_statsmodels(size):
    random = np.random.default_rng(size)
    samples = [random.normal(random.uniform(0, 6), size=random.integers(2, 7)) for _ in range(size)]
    expected = multipletests([each.p for each in estimate(samples)], method="holm")[1]
    assert [each.p for each in estimate_family(samples)] == pytest.approx(expected)


def test_a_comparison_that_cannot_be_tested_yet_still_counts_in_the_family():
    tested, waiting = estimate_family([[1, 2, 3], []])
    assert tested.p == pytest.approx(2 * (1 - math.sqrt(12 / 14)))
    assert math.isnan(waiting.p)


@pytest.mark.parametrize(("effect", "family"), [(0.2, 1), (0.5, 1), (1.0, 4), (1.5, 10)])
def test_seeds_needed_agree_with_statsmodels(effect, family):
    (needed,) = seeds_needed([Estimate(3, -2 * effect, 2)], family)
    enough, too_few = (TTestPower().power(effect, n, 0.05 / family) for n in (needed, needed - 1))
    assert too_few < 0.8 <= enough


def test_seeds_needed_at_the_extremes():
    textbook, nothing, huge = Estimate(3, 1, 2), Estimate(3, 0, 1), Estimate(5, 50, 1)
    assert seeds_needed([textbook, nothing, huge], 1) == [34, MOST_SEEDS + 1, 6]


def test_estimates_agree_with_scipy():
    samples = [np.random.default_rng(size).normal(1, size=size) for size in (2, 3, 10, 200)]
    for sample, found in zip(samples, estimate(samples), strict=True):
        test = stats.ttest_1samp(sample, 0)
        expected = (*test.confidence_interval(), test.pvalue)
        assert (found.low, found.high, found.p) == pytest.approx(expected, rel=1e-9, abs=0)


def test_ranks_share_ties_and_correlate_as_in_scipy():
    first, second = [3, 1, 3, 2, 9], [0.5, 0.1, 0.2, 0.2, 0.4]
    assert ranks(first).tolist() == [3.5, 1, 3.5, 2, 5]
    expected = stats.spearmanr(first, second).statistic
    assert rank_correlation(first, second) == pytest.approx(expected)
    assert math.isnan(rank_correlation([1, 2], [1, 2]))
    assert math.isnan(rank_correlation([1, 2, 3], [4, 4, 4]))

import math

import pandas as pd
import pytest

from sweeper.report.stats.inference import MOST_SEEDS, holm, rank_correlation, seeds_needed, t_test

NAN = math.nan


def rows(*samples):
    return list(t_test(pd.DataFrame(samples)).itertuples(index=False))


def needed(effects, family=1, n=3):
    return seeds_needed(pd.DataFrame({"mean": effects, "std": 2, "n": n}), family).tolist()


def test_an_interval_and_a_p_value_worked_by_hand():
    # Mean 2, std 1, t = 2√3. With 2 degrees of freedom p = 1 - t/√(2 + t²), and t* = 4.302653.
    (found,) = rows([1, 2, 3])
    assert (found.n, found.mean, found.std, found.constant) == (3, 2, 1, False)
    assert found.ci_low == pytest.approx(2 - 4.302653 / math.sqrt(3))
    assert found.ci_high == pytest.approx(2 + 4.302653 / math.sqrt(3))
    assert found.p == pytest.approx(1 - math.sqrt(12 / 14))


def test_each_row_is_tested_on_the_seeds_that_it_has():
    # Mean 2, std √2, t = 2. With 1 degree of freedom p = 1 - 2·atan(t)/π, and t* = 12.706205.
    whole, short = rows([1, 2, 3], [1, NAN, 3])
    assert (whole.n, short.n) == (3, 2)
    assert (short.ci_high, short.p) == pytest.approx((14.706205, 1 - 2 * math.atan(2) / math.pi))


def test_too_few_or_equal_values():
    none, one, zeros, equal = rows([NAN] * 3, [4, NAN, NAN], [0, 0, 0], [0.8, 0.8, 0.8])
    assert none.n == 0 and math.isnan(none.mean)
    assert one.mean == 4 and all(map(math.isnan, (one.std, one.ci_low, one.ci_high, one.p)))
    assert (zeros.mean, zeros.std, zeros.ci_low, zeros.ci_high) == (0, 0, 0, 0)
    assert (equal.mean, equal.std, equal.ci_low, equal.ci_high) == (0.8, 0, 0.8, 0.8)
    assert math.isnan(zeros.p) and math.isnan(equal.p)
    assert zeros.constant and equal.constant and not one.constant


def test_holm_worked_by_hand():
    # In rising order they are multiplied by 4, 3, 2 and 1, and none falls below the one before.
    corrected = holm(pd.Series([0.01, 0.04, 0.03, 0.005]))
    assert corrected.tolist() == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_comparison_that_cannot_be_tested_yet_still_counts_in_the_family():
    tested, waiting = holm(pd.Series([0.03, NAN]))
    assert tested == pytest.approx(0.06) and math.isnan(waiting)


def test_seeds_needed_agree_with_the_tables_for_a_paired_t_test():
    # These are the usual sample sizes for 80% power at d = 0.2, 0.5, 0.8 and 1.
    assert needed([0.4, -1, 1.6, 2]) == [199, 34, 15, 10]
    assert needed([1, 2], family=5) == [51, 16]  # At the 1% level.


def test_seeds_needed_at_the_extremes():
    assert needed([0, 100], n=5) == [MOST_SEEDS + 1, 6]


def test_rank_correlation_worked_by_hand():
    def rho(first, second):
        return rank_correlation(pd.Series(first), pd.Series(second))

    # The ranks are 3.5, 1, 3.5, 2, 5 and 5, 1, 2.5, 2.5, 4.
    assert rho([3, 1, 3, 2, 9], [0.5, 0.1, 0.2, 0.2, 0.4]) == pytest.approx(7.25 / 9.5)
    assert math.isnan(rho([1, 2], [1, 2])) and math.isnan(rho([1, 2, 3], [4, 4, 4]))

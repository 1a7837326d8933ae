"""These functions find the best cell, and what the seeds say of each other cell against it."""

import numpy as np
import pandas as pd
from scipy import stats

from sweeper.report.stats.inference import ALPHA, Design, t_test

DEFAULT_MARGIN = 0.01
"""A cell within this share of the best mean is as good, unless the study gives a margin."""


def rank(
    values: pd.DataFrame,
    merit: pd.Series,
    task: pd.Series,
    design: Design | None,
    margin: float | None = None,
    sign: int = 1,
) -> pd.DataFrame:
    """Marks each task's `best` and `second` cell, unless that is alone in one of several tasks.

    A `tied` cell is shown to lie within the margin, and an `unresolved` one is neither that nor
    shown to be worse. An `untested` one trails by the same on every seed. One that is `ahead`
    has fewer seeds than the best, and leads on those. Without a `design` there is no test.
    """
    tasks, finished = merit.groupby(task), np.isfinite(merit)
    top, highest = tasks.transform("idxmax"), tasks.transform("max")
    leader = finished & (top == merit.index)
    rival, behind = finished & ~leader, merit.where(finished & (merit < highest))
    second = (behind == behind.groupby(task).transform("max")) & (tasks.transform("size") > 2)
    marks = pd.DataFrame({"best": leader & (task.duplicated(keep=False) | (len(task) == 1))})
    marks = marks.assign(second=second, tied=rival & (merit == highest))
    if design is None:
        return marks.assign(unresolved=False, untested=False, ahead=False)

    gaps = t_test(values.loc[top].to_numpy() - values, design)
    gap, trails = sign * gaps["mean"], rival & (merit < highest)
    untested, ahead = trails & gaps.constant, trails & (gap < 0) & (len(design.looks) > 1)
    error, level = (1 / gaps.n + design.overlap) ** 0.5, ALPHA * design.share(gaps.n)
    # The first test holds whatever a cell's variance. The second allows for the best being the
    # luckiest of many, which the first cannot do with any power on a few seeds.
    least = _least_gap(gaps.assign(level=level, task=task)[rival]).reindex(merit.index) * error
    worse = (gaps.p < ALPHA) & (gap > least)
    reach = gap + stats.t.isf(level, gaps.n - 1) * gaps["std"] * error
    allowed = DEFAULT_MARGIN * highest.abs() if margin is None else margin
    tied = rival & ~worse & ~untested & ~ahead & (reach <= allowed)
    unresolved = rival & ~worse & ~tied
    return marks.assign(tied=tied, unresolved=unresolved, untested=untested, ahead=ahead)


def _least_gap(gaps: pd.DataFrame) -> pd.Series:
    """Returns Bonferroni's bound in each task, from the typical spread of a gap to the best."""
    freedom = gaps.n - 1
    variances = (gaps["std"] ** 2 * freedom / stats.chi2.ppf(0.75, freedom)).groupby(gaps.task)
    # The upper quartile ignores a few wild cells. Every gap holds the noise of the best, so
    # that together they are worth few degrees of freedom.
    typical = variances.transform("quantile", 0.75, interpolation="lower")
    rivals = variances.transform("size")
    critical = stats.t.isf(gaps.level / rivals, rivals.clip(upper=3) * freedom)
    return (critical * typical**0.5).where(rivals > 1, 0)

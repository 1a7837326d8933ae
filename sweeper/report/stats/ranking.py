"""These functions find the best cell, and the cells that a test cannot tell from it."""

import numpy as np
import pandas as pd

from sweeper.report.stats.inference import ALPHA, t_test


def rank(values: pd.DataFrame, merit: pd.Series, task: pd.Series, testable: bool) -> pd.DataFrame:
    """Marks each task's `best` cell, unless that is alone in one of several tasks.

    A `tied` cell is not significantly worse or, with no test, is equal. An `untested` one trails
    by the same amount on every seed.
    """
    tasks, finished = merit.groupby(task), np.isfinite(merit)
    top = tasks.transform("idxmax")
    leader = finished & (top == merit.index)
    # These tests are uncorrected: with a few seeds, Holm would tie even the worst cell with the
    # best. To beat all the others the best must pass every test, which needs no correction.
    gaps = t_test(values - values.loc[top].to_numpy())
    worse = gaps.p < ALPHA if testable else merit < tasks.transform("max")
    best = leader & (task.duplicated(keep=False) | (len(task) == 1))
    tied, untested = finished & ~leader & ~worse, finished & worse & gaps.constant & testable
    return pd.DataFrame({"best": best, "tied": tied, "untested": untested})

"""This works out what choosing without test labels would have picked, and what that would cost."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from sweeper.report.stats.inference import rank_correlation


def choices(
    merits: Mapping[str, pd.Series], truth: pd.Series | None, sign: int
) -> Iterator[dict[str, Any]]:
    """Yields a row for each validator, from its merit and the true merit of one task's cells.

    A validator that cannot decide has several `picks`, and is charged their mean. `chance` is
    the regret of choosing at random, and `sign` turns a true merit back into a score.
    """
    for name, merit in merits.items():
        merit = merit[np.isfinite(merit)]
        if len(merit) < 2:
            continue
        picks = merit.index[merit == merit.max()].tolist()
        row = {"validator": name, "picks": picks, "candidates": len(merit)}
        if truth is not None:
            row |= {
                "oracle": truth.idxmax(),
                "chance": truth.max() - fmean(truth),
                "score": sign * fmean(truth[picks]),
                "regret": fmean(truth.max() - truth[picks]),
                "rank_correlation": rank_correlation(merit, truth[merit.index]),
            }
        yield row

"""These functions put a run's reports on a time axis."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sweeper.report.figures import canvas
from sweeper.trial import CLOCKS, Curve


def clock_of(curves: Iterable[Curve], step: str | None = None) -> str | None:
    """Finds the metric that tells how far training has come, if every report has one that rises."""

    def rises(name: str, curve: Curve) -> bool:
        present = all(name in step for step in curve)
        return present and all(a[name] <= b[name] for a, b in pairwise(curve))

    if step:
        return step
    names = list(CLOCKS)
    for curve in curves:  # one at a time, since together they may not fit into memory
        if not (names := [name for name in names if rises(name, curve)]):
            return None
    return names[0]


def series(curve: Curve, metric: str, clock: str | None) -> np.ndarray:
    """Returns rows of time and value. What is not finite is NaN, which leaves a gap."""
    rows = [
        (step.get(clock, np.nan) if clock else number, step[metric])
        for number, step in enumerate((step for step in curve if metric in step), start=1)
    ]
    values = np.array(rows, dtype=float).reshape(-1, 2)
    return np.where(np.isfinite(values), values, np.nan)


def label_clock(axes: Axes, clock: str | None, labels: Mapping[str, str]) -> None:
    axes.set_xlabel(canvas.literal(labels.get(clock, clock)) if clock else "Report")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))

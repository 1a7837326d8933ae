"""One run's learning curves, and how any curve is read."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweeper.report.figures import canvas
from sweeper.report.figures.colours import ACCENT, BLUE
from sweeper.report.text import printable
from sweeper.trial import Curve

CLOCKS = ("iteration", "step", "epoch")
MOST_METRICS = 24


def clock_of(curves: Sequence[Curve]) -> str | None:
    """The metric that tells how far training has come, if every report has one that rises."""

    def rises(name: str, curve: Curve) -> bool:
        present = all(name in step for step in curve)
        return present and all(a[name] <= b[name] for a, b in pairwise(curve))

    return next((name for name in CLOCKS if all(rises(name, curve) for curve in curves)), None)


def series(curve: Curve, metric: str, clock: str | None) -> np.ndarray:
    """Rows of time and value. What is not finite is NaN, which leaves a gap."""
    rows = [
        (step.get(clock, np.nan) if clock else number, step[metric])
        for number, step in enumerate(curve, start=1)
        if metric in step
    ]
    values = np.array(rows, dtype=float).reshape(-1, 2)
    return np.where(np.isfinite(values), values, np.nan)


def label_clock(axes: Axes, clock: str | None, labels: Mapping[str, str]) -> None:
    axes.set_xlabel(canvas.literal(labels.get(clock, clock)) if clock else "Report")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


@canvas.styled()
def run_curves(curve: Curve, labels: Mapping[str, str], stamp: list[str]) -> Figure | None:
    clock = clock_of([curve])
    names = list(dict.fromkeys(name for step in curve for name in step if name != clock))
    if not names:
        return None
    notes = [f"The first {MOST_METRICS} of {len(names)} metrics."] * (len(names) > MOST_METRICS)
    names = names[:MOST_METRICS]
    titles = [printable(labels.get(name, name)) for name in names]
    figure, axes = canvas.sheet("Learning curves", titles, (2.9, 2), notes, stamp)
    for panel, name in zip(axes, names, strict=True):
        x, y = series(curve, name, clock).T
        panel.plot(x, y, color=BLUE, marker="o" if len(x) < 40 else "", ms=3)
        if np.isnan(y).any():
            panel.axvline(x[np.isnan(y)][0], color=ACCENT, linestyle=":", label="not finite")
            panel.legend()
        label_clock(panel, clock, labels)
        panel.grid(axis="y")
    return figure

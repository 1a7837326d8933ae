"""One run's learning curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from sweeper.report.figures import canvas
from sweeper.report.figures.clock import clock_of, label_clock, series
from sweeper.report.figures.colours import ACCENT, BLUE
from sweeper.report.text import printable
from sweeper.trial import Curve

MOST_METRICS = 24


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

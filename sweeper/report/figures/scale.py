"""A scale sets the range of an axis, so that one exploded value does not flatten the others."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sweeper.report.figures.ticks import set_log_scale
from sweeper.report.stats.scores import SIGN

FAR = 30
"""A value this many times the size of the others has exploded."""
LOG_RATIO = 100


@dataclass(frozen=True)
class Scale:
    """By default it leaves the range to matplotlib."""

    limits: tuple[float, float] | None = None
    """They are given only where some value lies outside."""
    farthest: float | None = None
    """This is the farthest of the values outside."""
    log: bool = False

    def excludes(self, values: Any) -> Any:
        low, high = self.limits or (-math.inf, math.inf)
        return (values < low) | (values > high)

    def apply(self, axes: Axes, along: str = "y") -> None:
        """Call this after everything is drawn."""
        if self.log:
            set_log_scale(axes, along)
        if self.limits:
            axes.set(**{f"{along}lim": self.limits})

    def mark(self, axes: Axes, x: ArrayLike, y: ArrayLike, colour: Any, along: str = "y") -> None:
        """Draws a triangle on the edge for each point beyond it."""
        index, points = "xy".index(along), np.column_stack([x, y]).astype(float)
        for point in points[self.excludes(points[:, index])]:
            edge = np.clip(point[index], *self.limits or ())
            marker = ("<>", "v^")[index][int(point[index] > edge)]
            point[index] = edge
            axes.plot(*point, marker, color=colour, ms=6, clip_on=False, zorder=4, in_layout=False)


def scale_notes(scales: Iterable[Scale]) -> list[str]:
    scales = list(scales)
    notes = ["Log scale."] * any(each.log for each in scales)
    if beyond := [each.farthest for each in scales if each.farthest is not None]:
        notes.append(
            f"Triangles on the edge are off the scale, as far as {max(beyond, key=abs):.2g}."
        )
    return notes


def fit(values: ArrayLike, mode: str | None, spreads: ArrayLike = 0) -> Scale:
    """Only the worse side of `mode` is ever clipped; either side, where the mode is unknown."""
    found = np.asarray(values, dtype=float)
    reach = np.nan_to_num(np.broadcast_to(np.asarray(spreads, dtype=float), found.shape))
    found, reach = found[np.isfinite(found)], reach[np.isfinite(found)]
    sizes = np.sort(abs(found[found != 0]))
    if len(sizes) < 2:
        return Scale()
    upper = sizes[(len(sizes) - 1) // 2 :]
    spared = SIGN[mode] * found > 0 if mode else np.zeros(len(found), dtype=bool)
    gaps = upper[:-1][upper[1:] / FAR > upper[:-1]]
    kept = spared | (abs(found) <= (gaps[0] if len(gaps) else math.inf))
    # What is left may still span decades, without a gap to cut at.
    log = mode != "max" and 0 < found[kept].min() < found[kept].max() / LOG_RATIO
    if not log:
        kept &= spared | (abs(found) / FAR <= upper[0])
    if kept.all():
        return Scale(log=log)
    farthest = max(found[~kept], key=abs)
    if log:
        low, high = padded(*np.log([found[kept].min(), found[kept].max()]))
        return Scale((math.exp(low), math.exp(high)), farthest, log=True)
    return Scale(padded((found - reach)[kept].min(), (found + reach)[kept].max()), farthest)


def padded(low: float, high: float) -> tuple[float, float]:
    """Adds room for the marks on the edges."""
    margin = 0.16 * ((high - low) or abs(high) or 1)
    return float(low - margin), float(high + margin)

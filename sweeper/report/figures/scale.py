"""The range of an axis, chosen so that one exploded value does not flatten the others."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sweeper.report.figures.ticks import set_log_scale
from sweeper.report.samples import sign

FAR = 30
"""A value this many times the size of the others has exploded."""
LOG_RATIO = 100


@dataclass(frozen=True)
class Scale:
    """By default, whatever matplotlib chooses."""

    limits: tuple[float, float] | None = None
    """Given only where some value lies outside."""
    farthest: float | None = None
    """Of the values outside."""
    log: bool = False

    def excludes(self, value: float) -> bool:
        return self.limits is not None and (value < self.limits[0] or value > self.limits[1])

    def apply(self, axes: Axes, along: str = "y") -> None:
        """After everything is drawn."""
        if self.log:
            set_log_scale(axes, along)
        if self.limits:
            axes.set(**{f"{along}lim": self.limits})

    def mark(
        self, axes: Axes, points: Iterable[tuple[float, float]], colour: Any, along: str = "y"
    ) -> None:
        """A triangle on the edge for each (x, y) beyond it."""
        index = "xy".index(along)
        for x, y in (point for point in points if self.excludes(point[index])):
            assert self.limits
            value = (x, y)[index]
            above = bool(value > self.limits[1])
            at = (x, self.limits[above]) if index else (self.limits[above], y)
            marker = ("<>", "v^")[index][above]
            axes.plot(*at, marker, color=colour, ms=6, clip_on=False, zorder=4, in_layout=False)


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
    spared = sign(mode) * found > 0 if mode else np.zeros(len(found), dtype=bool)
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
    """With room for the marks on the edges."""
    margin = 0.16 * ((high - low) or abs(high) or 1)
    return float(low - margin), float(high + margin)

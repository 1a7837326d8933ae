"""These functions keep tick labels from running into each other."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullLocator

from sweeper.report.figures.canvas import CHARACTER, literal, longest

WRAP = 24
LINE = 0.2
MOST_TICKS = 25


def thinned(count: int, room: float = 1) -> range:
    """Picks which of `count` places, `room` inches apart, get a label."""
    return range(0, count, math.ceil(max(count / MOST_TICKS, LINE / room)))


def label_width(labels: Sequence[str]) -> float:
    return CHARACTER * min(WRAP, longest(labels))


def slanted_height(labels: Sequence[str], room: float) -> float:
    """Returns the extra inches that labels need below an axis, with `room` inches each."""
    return 0.75 * label_width(labels) if label_width(labels) > room else 0


def set_x_ticks(axes: Axes, at: Sequence[float], labels: Sequence[str], room: float) -> None:
    texts = [literal(label, WRAP) for label in labels]
    if slanted_height(labels, room):
        axes.set_xticks(at, texts, rotation=45, ha="right", va="top", rotation_mode="anchor")
    else:
        axes.set_xticks(at, texts)


class _RoundLogLocator(Locator):
    """matplotlib labels only powers of ten, of which a short range may hold one or none."""

    def __call__(self) -> Sequence[float]:
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        for subs in ((1,), (1, 3), (1, 2, 5)):
            found = LogLocator(subs=subs, numticks=6 if subs == (1,) else 99).tick_values(low, high)
            if len(inside := [tick for tick in found if low <= tick <= high]) >= 3:
                return inside
        return [tick for tick in MaxNLocator(4).tick_values(low, high) if low <= tick <= high]


def set_log_scale(axes: Axes, along: str) -> None:
    axes.set(**{f"{along}scale": "log"})
    axis = axes.xaxis if along == "x" else axes.yaxis
    axis.set_major_locator(_RoundLogLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())

"""This figure shows how population-based training changed each parameter."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweeper.report.analysis import Analysis
from sweeper.report.axes import Axis
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.colours import ACCENT, MUTED
from sweeper.report.figures.panels import panels
from sweeper.study.search_block import Dimension

MOST_SEARCHES = 4
NOTE = "A line that ends early was given up for a perturbed copy of a better one."


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    if not (analysis.search and analysis.search.pbt):
        return
    space, cells = analysis.search.space, analysis.plan.cells
    groups, notes = panels(analysis, (), MOST_SEARCHES)
    shown = [(title, cell, key) for title, (cell,) in groups.items() for key in space]
    labels = {False: "other members", True: "chosen"}
    figure, axes = canvas.sheet(
        "The schedules of population-based training",
        [title for title, _, _ in shown],
        (3, 2.4),
        [NOTE, *notes],
        analysis.stamp,
        canvas.legend_width(labels.values()),
        columns=min(len(space), 3),
    )
    handles: dict[str, Any] = {}
    for panel, (_, cell, key) in zip(axes, shown, strict=True):
        for point in reversed(analysis.points[cell]):
            heights = _heights(panel, cells[point].schedule, key, space[key])
            is_chosen = point in analysis.chosen
            style: Any = {"color": ACCENT, "lw": 2, "zorder": 3} if is_chosen else {"color": MUTED}
            edges = [at + 0.5 for at in range(len(heights) + 1)]
            handles[labels[is_chosen]] = panel.stairs(heights, edges, baseline=None, **style)
        panel.set(xlabel="Generation", xlim=(0.5, analysis.search.pbt.generations + 0.5))
        panel.set_ylabel(canvas.literal(analysis.label(key), 28))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.legend(figure, handles)
    yield "schedule", figure


def _heights(
    axes: Axes, schedule: list[dict[str, Any]], key: str, dimension: Dimension
) -> list[float]:
    """Sets up the vertical axis, and returns where each generation's value lies on it."""
    if dimension.log:
        ticks.set_log_scale(axes, "y")
    if dimension.choices is None:
        return [point.get(key, float("nan")) for point in schedule]
    axis = Axis("", "", dimension.choices)
    axes.set_yticks(range(len(axis.values)), [canvas.literal(tick) for tick in axis.ticks])
    axes.set_ylim(-0.5, len(axis.values) - 0.5)
    return [axis.position(point[key]) if key in point else float("nan") for point in schedule]

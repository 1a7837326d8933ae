"""These figures show a search's history, slices and Pareto front, with a panel for each search."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweeper.report.analysis import Analysis, Seeds
from sweeper.report.axes import Axis
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, GREEN, INK, MUTED
from sweeper.report.figures.panels import panels
from sweeper.report.figures.scale import Scale, fit, scale_notes
from sweeper.study.search_block import Dimension, Objective
from sweeper.text import BETTER

MOST_SEARCHES = 6
MOST_NUMBERED = 20
LEGEND = 1.5
SHARED_NOTE = "A dot is a point's mean on the search's seeds, which flatters the best ones."
SLICE_NOTE = "The other parameters vary from dot to dot."
UNFINISHED = {"pruned": ("|", MUTED), "diverged": ("x", ACCENT), "failed": ("+", INK)}
type Searches = dict[str, list[int]]
"""This holds each search's points, by the title of its panel."""


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure | None]]:
    # A schedule's result belongs neither to its last values nor to a place in an order of trials.
    if analysis.search is None or analysis.search.pbt:
        return
    from sweeper.report.figures.importance import importances  # scikit-learn is slow to import.

    groups, notes = panels(analysis, (), MOST_SEARCHES)
    searches = {title: analysis.points[cell] for title, (cell,) in groups.items()}
    yield "history", _history(analysis, searches, notes)
    yield "importance", importances(analysis, searches, list(analysis.search.space), notes)
    yield "slices", _slices(analysis, searches, analysis.search.space, notes)
    if len(analysis.study.objectives) > 1:
        yield "pareto", _pareto(analysis, groups, notes)


def _finished(analysis: Analysis, metric: str, points: list[int], seeds: Seeds) -> pd.DataFrame:
    return analysis.scores(metric, seeds).loc[points].loc[lambda scores: scores.complete]


def _history(analysis: Analysis, searches: Searches, notes: list[str]) -> Figure:
    objective, every = analysis.objective, list(chain(*searches.values()))
    own = _finished(analysis, objective.name, every, "study")["mean"]
    fresh = _finished(analysis, objective.name, every, "fresh")
    scale = fit([*own, *fresh["mean"]], objective.mode, [0] * len(own) + [*fresh["std"]])
    notes = [SHARED_NOTE, *scale_notes([scale]), *notes]
    figure, axes = canvas.sheet(
        "Search history", list(searches), (4.2, 2.8), notes, analysis.stamp, LEGEND, share_y=True
    )
    handles: dict[str, Any] = {}
    for panel, points in zip(axes, searches.values(), strict=True):
        numbers = pd.Series({point: analysis.plan.cells[point].number or 0 for point in points})
        handles |= _scatter(panel, analysis, numbers, scale)
        means = own.reindex((numbers := numbers.sort_values()).index)
        best = (means.cummax() if objective.mode == "max" else means.cummin()).ffill()
        handles["best so far"] = panel.step(numbers, best, where="post", c=INK, lw=1, zorder=1)[0]
        if len(again := fresh[fresh.index.isin(points)]):
            x, y = numbers[again.index], again["mean"]
            bars = panel.errorbar(x, y, again["std"].to_numpy(), fmt="D", color=GREEN, ms=4)
            handles["fresh seeds,\nmean ± std"] = bars
            scale.mark(panel, x, y, GREEN)
        scale.apply(panel)
        panel.set(xlabel="Point", ylabel=literal(analysis.label(objective.name), 34))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.legend(figure, handles)
    return figure


def _slices(
    analysis: Analysis, searches: Searches, space: dict[str, Dimension], notes: list[str]
) -> Figure | None:
    cells, objective = analysis.plan.cells, analysis.objective
    shown = [
        (title, key, drawn)
        for title, points in searches.items()
        for key in space
        if (drawn := {p: cells[p].drawn[key] for p in points if key in cells[p].drawn})
    ]
    if not shown:
        return None
    scale = _fit(analysis, objective, list(chain(*searches.values())))
    notes = [SHARED_NOTE, SLICE_NOTE, *scale_notes([scale]), *notes]
    label, titles = analysis.label(objective.name), [title for title, _, _ in shown]
    title = f"{label} by each searched parameter"
    columns = math.ceil(len(space) / math.ceil(len(space) / 4))
    figure, axes = canvas.sheet(
        title, titles, (2.6, 2.4), notes, analysis.stamp, LEGEND, columns=columns, share_y=True
    )
    handles: dict[str, Artist] = {}
    for panel, (_, key, drawn) in zip(axes, shown, strict=True):
        at = pd.Series(_lay_out(panel, list(drawn.values()), space[key]), list(drawn))
        handles |= _scatter(panel, analysis, at, scale)
        scale.apply(panel)
        panel.set_xlabel(literal(analysis.label(key), 32))
    for panel in axes[::columns]:
        panel.set_ylabel(literal(label, 28))
    canvas.legend(figure, handles)
    return figure


def _fit(analysis: Analysis, objective: Objective, points: list[int]) -> Scale:
    return fit(_finished(analysis, objective.name, points, "study")["mean"], objective.mode)


def _lay_out(axes: Axes, values: list[Any], dimension: Dimension) -> list[float]:
    """Sets up the horizontal axis, and returns where each value lies on it."""
    if dimension.choices is not None:
        axis = Axis("", "", [*dimension.choices, *values])
        kept = ticks.thinned(len(axis.values))
        ticks.set_x_ticks(axes, kept, axis.ticks[:: kept.step], 2 / len(kept))
        axes.set_xlim(-0.5, len(axis.values) - 0.5)
        return [axis.position(value) for value in values]
    if dimension.log:
        ticks.set_log_scale(axes, "x")
    else:
        whole = all(isinstance(value, int) for value in values)
        locator = MaxNLocator(5, integer=whole, min_n_ticks=1, steps=[1, 2, 2.5, 5, 10])
        axes.xaxis.set_major_locator(locator)
    return values


def _scatter(axes: Axes, analysis: Analysis, at: pd.Series, scale: Scale) -> dict[str, Artist]:
    """A point that did not finish has no height, so it is a mark on the floor."""
    scores = analysis.scores(analysis.objective.name, "study").loc[at.index]
    x, y = at[scores.complete], scores["mean"][scores.complete]
    handles: dict[str, Artist] = {"finished": axes.plot(x, y, "o", c=BLUE, ms=4, alpha=0.75)[0]}
    scale.mark(axes, x, y, BLUE)
    for chosen in x.index.intersection(analysis.chosen):
        ring: Any = {"mec": ACCENT, "mfc": "none", "ms": 11, "mew": 1.4}
        handles["chosen"] = axes.plot(x[chosen], y[chosen], "o", **ring)[0]
    for reason, (marker, colour) in UNFINISHED.items():
        if len(x := at[[reason in lost for lost in scores.lost]]):
            floor: Any = {"transform": axes.get_xaxis_transform(), "color": colour}
            handles[f"{reason} (no value)"] = axes.plot(x, [0.03] * len(x), marker, **floor)[0]
    axes.margins(x=0.06, y=0.12)
    axes.grid(axis="y")
    return handles


def _pareto(analysis: Analysis, groups: dict[str, list[int]], notes: list[str]) -> Figure:
    """Plots the first objective against each of the others."""
    first, *others = objectives = analysis.study.objectives
    shown = [(title, cell, other) for title, (cell,) in groups.items() for other in others]
    scales = [
        [_fit(analysis, each, analysis.points[cell]) for each in (other, first)]
        for _, cell, other in shown
    ]
    front_note = "No point beats one on the front in every objective. Numbers name the points."
    notes = [SHARED_NOTE, front_note, *scale_notes(chain(*scales)), *notes]
    titles = [title for title, _, _ in shown]
    figure, axes = canvas.sheet("Pareto front", titles, (3.8, 3), notes, analysis.stamp, LEGEND)
    handles: dict[str, Artist] = {}
    for panel, (_, cell, other), (across, up) in zip(axes, shown, scales, strict=True):
        points, front = analysis.points[cell], analysis.pareto_fronts([cell])
        found = {o.name: _finished(analysis, o.name, points, "study")["mean"] for o in objectives}
        means = pd.DataFrame(found).dropna()[[other.name, first.name]]
        beaten, best = means.drop(front).to_numpy().T, means.loc[front].to_numpy().T
        handles["beaten"] = panel.plot(*beaten, "o", color=MUTED, ms=4, alpha=0.5, mew=0)[0]
        # The front has steps, since nothing was measured on the line between two points.
        style: Any = {"drawstyle": "steps-pre", "linestyle": "" if others[1:] else "-"}
        handles["on the front"] = panel.plot(*best, marker="o", color=ACCENT, lw=1, **style)[0]
        for (x, y), colour in ((beaten, MUTED), (best, ACCENT)):
            across.mark(panel, x, y, colour, "x")
            up.mark(panel, x, y, colour)
        for point in front[:: math.ceil(len(front) / MOST_NUMBERED) or 1]:
            number, place = str(analysis.plan.cells[point].number), tuple(means.loc[point])
            panel.annotate(number, place, (4, 4), textcoords="offset points", fontsize=8)
        panel.margins(0.08)
        across.apply(panel, "x")
        up.apply(panel)
        for set_label, each in ((panel.set_xlabel, other), (panel.set_ylabel, first)):
            set_label(literal(f"{analysis.label(each.name)}, {BETTER[each.mode]} is better", 40))
        panel.grid()
    canvas.legend(figure, handles)
    return figure

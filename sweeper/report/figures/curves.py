"""This figure shows a metric during training."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeper.report.analysis import Analysis, Seeds
from sweeper.report.figures import canvas
from sweeper.report.figures.clock import clock_of, label_clock, series
from sweeper.report.figures.colours import FAINT, MUTED, palette
from sweeper.report.figures.panels import panels
from sweeper.report.figures.scale import Scale, fit, padded, scale_notes
from sweeper.report.notes import spread_note
from sweeper.study.report_block import Curves

MOST_NAMED = 10
NAMED_AMONG_MANY = 5
MOST_GREY = 300
MOST_POINTS = 1000
"""A longer curve is drawn at this many evenly spaced reports, the last among them."""


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure | None]]:
    if not any(entry.curves for entry in analysis.study.report):
        yield "curves", draw_entry(analysis, Curves())


def draw_entry(analysis: Analysis, entry: Curves) -> Figure | None:
    """Returns None if no run reported the metric twice."""
    metric, records = entry.metric or analysis.metric.name, analysis.records.values()
    if not any(sum(metric in step for step in record.curve) > 1 for record in records):
        return None
    curves = ([row for row in r.curve if metric in row] for r in analysis.finished or records)
    clock = clock_of(curves, analysis.study.step)
    lines = [entry.hue] if entry.hue else analysis.compared_axes
    groups, notes = panels(analysis, lines)
    named = analysis.groups(shown := list(chain(*groups.values())), lines)
    if len(named) > MOST_NAMED:
        best_first = analysis.groups(analysis.best_first(shown), lines)
        named = dict(islice(best_first.items(), NAMED_AMONG_MANY))
    colours = palette(len(named), bool(entry.hue and analysis.axes[entry.hue].numeric))
    colour_of = {cell: c for own, c in zip(named.values(), colours, strict=True) for cell in own}
    crowds = [
        [p for cell in own for p in analysis.points[cell] if analysis.search or p not in colour_of]
        for own in groups.values()
    ]
    notes = [spread_note(analysis, "and range"), *notes]
    if any(crowds):
        best = "the oracle's best cells" if analysis.oracle_best else "the best cells"
        others = "the search's points" if analysis.search else f"all but {best}"
        some = f", at most {MOST_GREY} a panel" if max(map(len, crowds)) > MOST_GREY else ""
        notes.append(f"Grey: {others}{some}.")
    if not analysis.ranked(metric).complete[list(colour_of)].all():
        notes.append("Dotted: single runs of a cell that did not finish every seed.")
    drawn = []
    for own, crowd in zip(groups.values(), crowds, strict=True):
        crowd = crowd[:: math.ceil(len(crowd) / MOST_GREY) or 1]
        grey = _read(analysis, metric, clock, crowd, "study")
        coloured = _read(analysis, metric, clock, [c for c in own if c in colour_of], "final")
        scale = _scale(pd.concat([grey, coloured]), analysis.modes.get(metric))
        drawn.append((grey, coloured, scale))
    notes += scale_notes(scale for _, _, scale in drawn)
    if any(grey.thinned.any() or coloured.thinned.any() for grey, coloured, _ in drawn):
        notes.append(f"Long curves are drawn at {MOST_POINTS:,} of their reports.")
    handles: Any = {n: Line2D([], [], color=c) for n, c in zip(named, colours, strict=True) if n}
    title, margin = f"{analysis.label(metric)} during training", canvas.legend_width(handles)
    figure, axes = canvas.sheet(title, list(groups), (4.4, 3), notes, analysis.stamp, margin)
    for panel, (grey, coloured, scale) in zip(axes, drawn, strict=True):
        _panel(panel, grey, coloured, colour_of, scale)
        label_clock(panel, clock, analysis.plan.labels | analysis.study.style.labels)
        panel.set_ylabel(canvas.literal(analysis.label(metric), 36))
    canvas.legend(figure, handles)
    return figure


def _read(
    analysis: Analysis, metric: str, clock: str | None, cells: list[int], seeds: Seeds
) -> pd.DataFrame:
    """Gives these cells' runs their `points`. It holds one whole curve in memory at a time."""
    runs = analysis.values(metric, seeds).loc[lambda runs: runs.status != "pending"]
    runs = runs.loc[[cell for cell in cells if cell in runs.index]]
    points, thinned = [], []
    for run_id in runs.run_id:
        rows = series(analysis.records[run_id].curve, metric, clock)
        kept = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).round().astype(int)
        points.append(rows[kept])
        thinned.append(len(rows) > MOST_POINTS)
    complete = analysis.scores(metric, seeds).complete.reindex(runs.index)
    return runs.assign(points=points, thinned=thinned, complete=complete)


def _lines(runs: pd.DataFrame) -> Iterator[tuple[int, bool, np.ndarray, np.ndarray]]:
    """Yields each line's cell, whether that is complete, its steps, and a row of values a seed.

    Seeds are pooled only if all finished on the same steps: a mean over those that are left
    would jump where one ends.
    """
    for (cell, complete), own in runs.groupby(["cell", "complete"], sort=False).points:
        found = [points for points in own if len(points)]
        aligned = all(np.array_equal(points[:, 0], found[0][:, 0]) for points in found)
        for pooled in [found] if found and aligned and complete else ([each] for each in found):
            yield cell, complete, pooled[0][:, 0], np.array(pooled)[:, :, 1]


def _panel(
    axes: Axes, grey: pd.DataFrame, coloured: pd.DataFrame, colour_of: dict[int, Any], scale: Scale
) -> None:
    def mark_exit(x: np.ndarray, y: np.ndarray, colour: Any) -> None:
        first = np.flatnonzero(scale.excludes(y))[:1]
        scale.mark(axes, x[first], y[first], colour)

    paths = [np.column_stack([x, y.mean(axis=0)]) for _, _, x, y in _lines(grey)]
    axes.add_collection(LineCollection(paths, colors=FAINT, linewidths=0.7, zorder=1))
    ends = np.array([path[-1] for path in paths]).reshape(-1, 2)
    axes.scatter(ends[:, 0], ends[:, 1], s=6, color=FAINT, linewidths=0, zorder=1)
    for path in paths:
        mark_exit(path[:, 0], path[:, 1], MUTED)
    for cell, complete, x, y in _lines(coloured):
        colour, style = colour_of[cell], "-" if complete else ":"
        axes.plot(x, y.mean(axis=0), style, color=colour, marker="o", ms=3, markevery=[len(x) - 1])
        axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.13, linewidth=0)
        mark_exit(x, y.mean(axis=0), colour)
    axes.autoscale_view()
    scale.apply(axes)
    axes.grid(axis="y")


def _scale(runs: pd.DataFrame, mode: str | None) -> Scale:
    """Fits the runs that ended well. One that blew up leaves it, and does not flatten them."""
    well = runs.value.notna() & ~fit(runs.value, mode).excludes(runs.value)
    parts = (np.concatenate([np.empty((0, 2)), *runs.points[each]])[:, 1] for each in (well, ~well))
    sound, others = (values[np.isfinite(values)] for values in parts)
    if not len(sound):
        return fit(others, mode)
    scale = fit(sound, mode)
    if scale.limits:
        return replace(scale, farthest=max([scale.farthest or 0, *others], key=abs))
    near = abs(others - sound.mean()) <= 3 * (np.ptp(sound) or abs(sound.mean()))
    if near.all():
        return scale
    kept, farthest = np.concatenate([sound, others[near]]), max(others[~near], key=abs)
    if scale.log and kept.min() > 0:
        return Scale((kept.min() / 2, kept.max() * 2), farthest, log=True)
    return Scale(padded(kept.min(), kept.max()), farthest)

"""A metric during training."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.figures import canvas
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.clock import clock_of, label_clock, series
from sweeper.report.figures.colours import FAINT, MUTED, palette
from sweeper.report.figures.panels import panels
from sweeper.report.figures.scale import Scale, fit, padded, scale_notes
from sweeper.report.notes import spread_note
from sweeper.report.samples import Repeats
from sweeper.report.stamp import stamp
from sweeper.store.record import Record
from sweeper.study.report_block import Curves

MOST_NAMED = 10
NAMED_AMONG_MANY = 5
MOST_GREY = 300
MOST_POINTS = 1000
"""A longer curve is drawn at this many evenly spaced reports, the last among them."""


class Series:
    """Reads each run's curve once, and keeps only as much of it as a figure can show."""

    def __init__(self, metric: str, clock: str | None) -> None:
        self.metric, self.clock, self.is_thinned = metric, clock, False
        self._rows: dict[str, np.ndarray] = {}

    def of(self, record: Record) -> np.ndarray:
        if record.run_id not in self._rows:
            rows = series(record.curve, self.metric, self.clock)
            if len(rows) > MOST_POINTS:
                rows = rows[np.linspace(0, len(rows) - 1, MOST_POINTS).round().astype(int)]
                self.is_thinned = True
            self._rows[record.run_id] = rows
        return self._rows[record.run_id]


@canvas.styled()
def curves(evidence: Evidence, entry: Curves) -> Figure | None:
    """None if no run reported the metric twice."""
    metric = entry.metric or evidence.metric.name
    if not any(sum(metric in step for step in each.curve) > 1 for each in evidence.records):
        return None
    clock = clock_of(record.curve for record in evidence.finished or evidence.records)
    values = Series(metric, clock)
    lines = [entry.hue] if entry.hue else [a for a in evidence.axes if a not in evidence.data_axes]
    groups, notes = panels(evidence, lines)
    shown = [outcome for outcomes in groups.values() for outcome in outcomes]
    named = _named(evidence, shown, lines)
    ordered = bool(entry.hue and evidence.axes[entry.hue].numeric)
    colour_of = dict(zip(named, palette(len(named), ordered), strict=True))
    notes = [spread_note(evidence, "and range"), "A result is where its curve ends.", *notes]
    crowds = [_crowd(evidence, outcomes, lines, named) for outcomes in groups.values()]
    if any(crowds):
        best = "the oracle's best cells" if evidence.oracle_best else "the best cells"
        others = "the search's points" if evidence.search else f"all but {best}"
        some = f", at most {MOST_GREY} a panel" if max(map(len, crowds)) > MOST_GREY else ""
        notes.append(f"Grey: {others}{some}.")
    coloured = [each for each in shown if evidence.describe(each.place, lines) in colour_of]
    if not all(outcome.repeats.sample(metric).complete for outcome in coloured):
        notes.append("Dotted: single runs of a cell that did not finish every seed.")
    greys = [crowd[:: math.ceil(len(crowd) / MOST_GREY) or 1] for crowd in crowds]
    scales = [
        _scale(
            [*grey, *(outcome.repeats for outcome in outcomes if outcome in coloured)],
            values,
            evidence.mode_of(metric),
        )
        for outcomes, grey in zip(groups.values(), greys, strict=True)
    ]
    notes += scale_notes(scales)
    notes += [f"Long curves are drawn at {MOST_POINTS:,} of their reports."] * values.is_thinned
    handles: dict[str, Artist] = {
        name: Line2D([], [], color=colour) for name, colour in colour_of.items() if name
    }
    figure, axes = canvas.sheet(
        f"{evidence.label(metric)} during training",
        list(groups),
        (4.4, 3),
        notes,
        stamp(evidence),
        margin=canvas.legend_width(handles),
    )
    for panel, outcomes, grey, scale in zip(axes, groups.values(), greys, scales, strict=True):
        _draw_grey(panel, grey, values)
        scale.mark(panel, _exits(scale, grey, values), MUTED)
        for outcome in (each for each in outcomes if each in coloured):
            colour = colour_of[evidence.describe(outcome.place, lines)]
            _draw(panel, outcome.repeats, values, colour)
            scale.mark(panel, _exits(scale, [outcome.repeats], values), colour)
        panel.autoscale_view()
        scale.apply(panel)
        label_clock(panel, clock, evidence.plan.labels)
        panel.set_ylabel(literal(evidence.label(metric), 36))
        panel.grid(axis="y")
    canvas.legend(figure, handles)
    return figure


def _named(evidence: Evidence, outcomes: list[Outcome], lines: list[str]) -> list[str]:
    """The lines that get a colour: all if they are few, else the best."""
    names = list(evidence.grouped(outcomes, lines))
    if len(names) <= MOST_NAMED:
        return names
    return list(evidence.grouped(evidence.best_first(outcomes), lines))[:NAMED_AMONG_MANY]


def _crowd(
    evidence: Evidence, outcomes: list[Outcome], lines: list[str], named: list[str]
) -> list[Repeats]:
    if evidence.search:
        return [point.repeats for outcome in outcomes for point in outcome.points]
    return [each.repeats for each in outcomes if evidence.describe(each.place, lines) not in named]


def _together(repeats: Repeats, values: Series) -> list[tuple[np.ndarray, np.ndarray]]:
    """Steps, and values with a row a seed. Seeds are pooled only if all finished on the same steps:
    a mean over those that are left would jump where one ends."""
    found = [values.of(run.record) for run in repeats.runs if run.record]
    found = [each for each in found if len(each)]
    aligned = all(np.array_equal(each[:, 0], found[0][:, 0]) for each in found)
    if found and aligned and repeats.sample(values.metric).complete:
        return [(found[0][:, 0], np.array([each[:, 1] for each in found]))]
    return [(each[:, 0], each[None, :, 1]) for each in found]


def _draw(axes: Axes, repeats: Repeats, values: Series, colour: Any) -> None:
    style = "-" if repeats.sample(values.metric).complete else ":"
    for x, y in _together(repeats, values):
        axes.plot(x, y.mean(axis=0), style, color=colour, marker="o", ms=3, markevery=[len(x) - 1])
        axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.13, linewidth=0)


def _draw_grey(axes: Axes, crowd: list[Repeats], values: Series) -> None:
    parts = (part for repeats in crowd for part in _together(repeats, values))
    paths = [np.column_stack([x, y.mean(axis=0)]) for x, y in parts]
    axes.add_collection(LineCollection(paths, colors=FAINT, linewidths=0.7, zorder=1))
    ends = np.array([path[-1] for path in paths]).reshape(-1, 2)
    axes.scatter(ends[:, 0], ends[:, 1], s=6, color=FAINT, linewidths=0, zorder=1)


def _scale(shown: list[Repeats], values: Series, mode: str | None) -> Scale:
    """Fits the runs that ended well. One that blew up leaves it, and does not flatten them."""
    runs = [
        (run.metrics.get(values.metric, math.nan), values.of(run.record)[:, 1])
        for repeats in shown
        for run in repeats.runs
        if run.record
    ]
    ends = fit([end for end, _ in runs], mode)
    parts = {True: [np.empty(0)], False: [np.empty(0)]}
    for end, own in runs:
        parts[math.isfinite(end) and not ends.excludes(end)].append(own[np.isfinite(own)])
    sound, others = np.concatenate(parts[True]), np.concatenate(parts[False])
    scale = fit(sound, mode)
    if not len(sound):
        return fit(others, mode)
    if scale.limits:
        return replace(scale, farthest=max([scale.farthest or 0, *others], key=abs))
    near = abs(others - sound.mean()) <= 3 * (np.ptp(sound) or abs(sound.mean()))
    if near.all():
        return scale
    kept, farthest = np.concatenate([sound, others[near]]), max(others[~near], key=abs)
    if scale.log and kept.min() > 0:
        return Scale((kept.min() / 2, kept.max() * 2), farthest, log=True)
    return Scale(padded(kept.min(), kept.max()), farthest)


def _exits(scale: Scale, shown: list[Repeats], values: Series) -> list[tuple[float, float]]:
    """For each line that leaves the scale, its first point outside."""
    exits = []
    for x, y in (part for repeats in shown for part in _together(repeats, values)):
        mean = y.mean(axis=0)
        if outside := [index for index, value in enumerate(mean) if scale.excludes(value)]:
            exits.append((x[outside[0]], mean[outside[0]]))
    return exits

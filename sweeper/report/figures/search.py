"""A search's history, slices, parameter importance and Pareto front, a panel a search."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sweeper.report.axes import Axis
from sweeper.report.evidence import Evidence, Outcome, Point
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, GREEN, INK, MUTED
from sweeper.report.figures.panels import panels
from sweeper.report.figures.scale import Scale, fit, scale_notes
from sweeper.report.importance import FEWEST_POINTS, LEAST_EXPLAINED, importance
from sweeper.report.samples import sign
from sweeper.report.stamp import stamp
from sweeper.report.text import BETTER, count
from sweeper.study.search_block import Dimension, Objective, Search

MOST_SEARCHES = 6
MOST_NUMBERED = 20
LEGEND = 1.5
SHARED_NOTE = "A dot is a point's mean on the search's seeds, which flatters the best ones."
UNFINISHED = {"pruned": ("|", MUTED), "diverged": ("x", ACCENT), "failed": ("+", INK)}


def _searches(evidence: Evidence) -> tuple[dict[str, Outcome], list[str]]:
    groups, notes = panels(evidence, (), MOST_SEARCHES)
    return {title: outcomes[0] for title, outcomes in groups.items()}, notes


def _scale(outcomes: Iterable[Outcome], objective: Objective, fresh: bool = False) -> Scale:
    points = [point for outcome in outcomes for point in outcome.points]
    own = [s for point in points if (s := point.repeats.sample(objective.name)).complete]
    again = [s for point in points if fresh and (s := point.fresh.sample(objective.name)).complete]
    spreads = [0] * len(own) + [sample.std for sample in again]
    return fit([sample.mean for sample in own + again], objective.mode, spreads)


@canvas.styled()
def history(evidence: Evidence) -> Figure:
    searches, notes = _searches(evidence)
    objective, label = evidence.objective, evidence.label(evidence.objective.name)
    scale = _scale(searches.values(), objective, fresh=True)
    notes, size = [SHARED_NOTE, *scale_notes([scale]), *notes], (4.2, 2.8)
    figure, axes = canvas.sheet(
        "Search history", list(searches), size, notes, stamp(evidence), LEGEND, share_y=True
    )
    handles: dict[str, Artist] = {}
    for panel, outcome in zip(axes, searches.values(), strict=True):
        numbers = {point: point.cell.number or 0 for point in outcome.points}
        handles |= _scatter(panel, outcome, numbers, objective, scale)
        drawn = sorted(numbers, key=numbers.__getitem__)
        record = np.maximum.accumulate([point.repeats.merit(objective) for point in drawn])
        record = sign(objective.mode) * np.where(np.isfinite(record), record, np.nan)
        at = [numbers[point] for point in drawn]
        handles["best so far"] = panel.step(at, record, where="post", color=INK, lw=1, zorder=1)[0]
        fresh = {p: s for p in drawn if (s := p.fresh.sample(objective.name)).complete}
        if fresh:
            handles["fresh seeds,\nmean ± std"] = panel.errorbar(  # type: ignore[assignment]
                [numbers[point] for point in fresh],
                [sample.mean for sample in fresh.values()],
                [sample.std for sample in fresh.values()],
                fmt="D",
                color=GREEN,
                ms=4,
            )
            scale.mark(panel, [(numbers[p], sample.mean) for p, sample in fresh.items()], GREEN)
        scale.apply(panel)
        panel.set(xlabel="Point", ylabel=literal(label, 34))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.legend(figure, handles)
    return figure


@canvas.styled()
def slices(evidence: Evidence, search: Search) -> Figure | None:
    searches, notes = _searches(evidence)
    shown = [
        (title, outcome, key)
        for title, outcome in searches.items()
        for key in search.space
        if any(key in point.cell.drawn for point in outcome.points)
    ]
    if not shown:
        return None
    objective, dimensions = evidence.objective, len(search.space)
    scale = _scale(searches.values(), objective)
    columns = math.ceil(dimensions / math.ceil(dimensions / 4))
    figure, axes = canvas.sheet(
        f"{evidence.label(objective.name)} by each searched parameter",
        [title for title, _, _ in shown],
        (2.6, 2.4),
        [SHARED_NOTE, "The other parameters vary from dot to dot.", *scale_notes([scale]), *notes],
        stamp(evidence),
        LEGEND,
        columns=columns,
        share_y=True,
    )
    handles: dict[str, Artist] = {}
    for index, (panel, (_, outcome, key)) in enumerate(zip(axes, shown, strict=True)):
        at = _lay_out(panel, outcome.points, key, search.space[key])
        handles |= _scatter(panel, outcome, at, objective, scale)
        scale.apply(panel)
        panel.set_xlabel(literal(evidence.label(key), 32))
        if index % columns == 0:
            panel.set_ylabel(literal(evidence.label(objective.name), 28))
    canvas.legend(figure, handles)
    return figure


def _lay_out(
    axes: Axes, points: Sequence[Point], key: str, dimension: Dimension
) -> dict[Point, float]:
    drawn = {point: point.cell.drawn[key] for point in points if key in point.cell.drawn}
    if dimension.choices is not None:
        axis = Axis(key, key, [*dimension.choices, *drawn.values()])
        kept = ticks.thinned(len(axis.values))
        ticks.set_x_ticks(axes, kept, [axis.ticks[index] for index in kept], 2 / len(kept))
        axes.set_xlim(-0.5, len(axis.values) - 0.5)
        return {point: axis.position(value) or 0 for point, value in drawn.items()}
    if dimension.log:
        ticks.set_log_scale(axes, "x")
    else:
        whole = all(isinstance(value, int) for value in drawn.values())
        axes.xaxis.set_major_locator(
            MaxNLocator(5, integer=whole, min_n_ticks=1, steps=[1, 2, 2.5, 5, 10])
        )
    return drawn


def _scatter(
    axes: Axes, outcome: Outcome, at: dict[Point, Any], objective: Objective, scale: Scale
) -> dict[str, Artist]:
    """A point that did not finish has no height: it is a mark on the floor."""
    samples = {point: point.repeats.sample(objective.name) for point in at}
    finished = [point for point, sample in samples.items() if sample.complete]
    x, y = [at[point] for point in finished], [samples[point].mean for point in finished]
    handles: dict[str, Artist] = {"finished": axes.plot(x, y, "o", c=BLUE, ms=4, alpha=0.75)[0]}
    scale.mark(axes, zip(x, y, strict=True), BLUE)
    if (chosen := outcome.chosen) in finished:
        ring: Any = {"mec": ACCENT, "mfc": "none", "ms": 11, "mew": 1.4}
        handles["chosen"] = axes.plot(at[chosen], samples[chosen].mean, "o", **ring)[0]
    for reason, (marker, colour) in UNFINISHED.items():
        if x := [at[point] for point, sample in samples.items() if reason in sample.lost]:
            floor: Any = {"transform": axes.get_xaxis_transform(), "color": colour}
            handles[f"{reason} (no value)"] = axes.plot(x, [0.03] * len(x), marker, **floor)[0]
    axes.margins(x=0.06, y=0.12)
    axes.grid(axis="y")
    return handles


@canvas.styled()
def importances(evidence: Evidence, search: Search) -> Figure | None:
    """None if no search has enough points."""
    searches, notes = _searches(evidence)
    found = {
        title: importance(outcome.points, search.space, evidence.objective)
        for title, outcome in searches.items()
    }
    if not any(found.values()):
        return None
    labels = [evidence.label(key) for key in search.space]
    notes = [
        "Permutation importance in a random forest fitted to the points' ranks, with pruned and"
        " diverged points last. It describes the region that the sampler visited. R² is on points"
        " left out of each tree.",
        *notes,
    ]
    size = (3.4 + ticks.label_width(labels), 0.8 + 0.32 * max(2, len(labels)))
    figure, axes = canvas.sheet("Parameter importance", list(found), size, notes, stamp(evidence))
    for panel, each in zip(axes, found.values(), strict=True):
        if each is None:
            canvas.say(panel, f"Needs {FEWEST_POINTS} points that differ.")
            continue
        if not each.credible:
            verdict = (
                f"Which parameters matter is unknown: a model of these {each.points:,} points"
                f" explains too little (R² {each.explained:.2f}; bars need {LEAST_EXPLAINED})."
                " This does not show that none does. More points may tell."
            )
            canvas.say(panel, verdict, 52)
            continue
        keys = sorted(each.shares, key=each.shares.__getitem__)
        bars = panel.barh(range(len(keys)), [each.shares[k] for k in keys], 0.6, color=BLUE)
        panel.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=8)
        panel.set_yticks(range(len(keys)), [literal(evidence.label(k), ticks.WRAP) for k in keys])
        panel.set_xlim(0, 1.12)
        panel.set_xlabel(f"Share ({count(each.points, 'point')}, R² {each.explained:.2f})")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@canvas.styled()
def pareto(evidence: Evidence) -> Figure:
    """The first objective against each of the others."""
    searches, notes = _searches(evidence)
    objectives = evidence.study.objectives
    first, *others = objectives
    shown = [(title, outcome, other) for title, outcome in searches.items() for other in others]
    scales = [(_scale([each], other), _scale([each], first)) for _, each, other in shown]
    notes = [
        SHARED_NOTE,
        "No point beats one on the front in every objective. Numbers name the points.",
        *scale_notes(scale for pair in scales for scale in pair),
        *notes,
    ]
    titles = [title for title, _, _ in shown]
    figure, axes = canvas.sheet("Pareto front", titles, (3.8, 3), notes, stamp(evidence), LEGEND)
    handles: dict[str, Artist] = {}
    for panel, (_, outcome, other), (across, up) in zip(axes, shown, scales, strict=True):
        finished = [
            point
            for point in outcome.points
            if all(point.repeats.sample(each.name).complete for each in objectives)
        ]
        front = evidence.pareto_front(outcome)
        behind = [point for point in finished if point not in front]
        beaten, best = (
            [[point.repeats.sample(each.name).mean for point in points] for each in (other, first)]
            for points in (behind, front)
        )
        handles["beaten"] = panel.plot(*beaten, "o", color=MUTED, ms=4, alpha=0.5, mew=0)[0]
        # Steps, since nothing was measured on the straight line between two points.
        style: Any = {"drawstyle": "steps-pre", "linestyle": "" if others[1:] else "-"}
        handles["on the front"] = panel.plot(*best, marker="o", color=ACCENT, lw=1, **style)[0]
        for (x, y), colour in ((beaten, MUTED), (best, ACCENT)):
            across.mark(panel, zip(x, y, strict=True), colour, "x")
            up.mark(panel, zip(x, y, strict=True), colour)
        for at in range(0, len(front), math.ceil(len(front) / MOST_NUMBERED) or 1):
            number, place = str(front[at].cell.number), (best[0][at], best[1][at])
            panel.annotate(number, place, (4, 4), textcoords="offset points", fontsize=8)
        panel.margins(0.08)
        across.apply(panel, "x")
        up.apply(panel)
        for set_label, each in ((panel.set_xlabel, other), (panel.set_ylabel, first)):
            set_label(literal(f"{evidence.label(each.name)}, {BETTER[each.mode]} is better", 40))
        panel.grid()
    canvas.legend(figure, handles)
    return figure

"""This figure shows how much each searched parameter matters."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweeper.report.analysis import Analysis
from sweeper.report.axes import Axis
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.colours import BLUE
from sweeper.report.stats.importance import importance
from sweeper.report.stats.scores import SIGN
from sweeper.text import count

FEWEST_POINTS = 8
MOST_POINTS = 2000
LEAST_EXPLAINED = 0.2


def importances(
    analysis: Analysis, searches: dict[str, list[int]], keys: list[str], notes: list[str]
) -> Figure | None:
    """Returns None if no search has enough points that differ."""
    ranks = [_ranks(analysis, points) for points in searches.values()]
    usable = [len(each) >= FEWEST_POINTS and each.nunique() > 1 for each in ranks]
    if not any(usable):
        return None
    notes = [
        "Permutation importance in a random forest fitted to the points' ranks, with pruned and"
        " diverged points last. It describes the region that the sampler visited. R² is on points"
        " left out of each tree.",
        *notes,
    ]
    size = (3.4 + ticks.label_width([*map(analysis.label, keys)]), 0.8 + 0.32 * max(2, len(keys)))
    figure, axes = canvas.sheet("Parameter importance", [*searches], size, notes, analysis.stamp)
    for panel, target, enough in zip(axes, ranks, usable, strict=True):
        if not enough:
            canvas.say(panel, f"Needs {FEWEST_POINTS} points that differ.")
            continue
        drawn = [analysis.plan.cells[point].drawn for point in target.index]
        features = pd.DataFrame({key: _feature(drawn, key) for key in keys})
        shares, explained = importance(features, target.to_numpy())
        if explained < LEAST_EXPLAINED or not shares.any():
            verdict = (
                f"Which parameters matter is unknown: a model of these {len(target):,} points"
                f" explains too little (R² {explained:.2f}; bars need {LEAST_EXPLAINED})."
                " This does not show that none does. More points may tell."
            )
            canvas.say(panel, verdict, 52)
            continue
        shares = shares.sort_values(kind="stable")
        labels = [canvas.literal(analysis.label(key), ticks.WRAP) for key in shares.index]
        bars = panel.barh(range(len(keys)), shares, 0.6, color=BLUE, tick_label=labels)
        panel.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=8)
        panel.set_xlim(0, 1.12)
        panel.set_xlabel(f"Share ({count(len(target), 'point')}, R² {explained:.2f})")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _ranks(analysis: Analysis, points: list[int]) -> pd.Series:
    """Ranks finished points above pruned ones, which go by how far they got and how well.

    Diverged points come last. They count because where training fails often matters most.
    """
    name, sign = analysis.objective.name, SIGN[analysis.objective.mode]
    scores = analysis.scores(name, "study").loc[points]
    ended = [s for s in scores.itertuples() if s.complete or s.lost.keys() & {"pruned", "diverged"}]
    standings = {}
    for score in ended[:: 1 + len(ended) // MOST_POINTS]:
        record = analysis.records.get(score.first_run)
        curve = record.curve if record and record.status == "pruned" else []
        values = [step[name] for step in curve if name in step]
        usable = values and math.isfinite(values[-1])
        reached = (len(values), sign * values[-1]) if usable else (0, 0)
        standings[score.Index] = (math.inf, sign * score.mean) if score.complete else reached
    return pd.Series(standings, dtype=object).rank()


def _feature(drawn: list[dict], key: str) -> list[int]:
    """Trees need only an order. A dimension that was not sampled comes before every value."""
    axis = Axis(key, key, [each[key] for each in drawn if key in each])
    return [1 + axis.position(each[key]) if key in each else 0 for each in drawn]

"""The findings say in plain sentences what a study found, and what limits it."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from sweeper.report import notes
from sweeper.report.analysis import Analysis
from sweeper.report.entries import pictured_runs
from sweeper.report.stamp import mixtures, outdated, unfinished_search
from sweeper.study.expressions import expression
from sweeper.study.report_block import RUN_FILES, MetricEntry, RunFigure
from sweeper.study.settings import flatten, is_named, is_within
from sweeper.text import count, is_number, joined, listing, p_value, printable

NEAR_BOUND = 0.02
"""This share of a search range, at each end, counts as its edge."""
MOST_TASKS = 8
OPENINGS = {
    "ablation": {
        "better": "Better than {}",
        "worse": "Worse than {}",
        "unresolved": "Cannot be told from {}, which is no proof that they are equal",
        "identical": "Identical to {} on every seed",
        "incomplete": "Not judged against {}, as some seeds have no whole result",
        "untested": "Not tested against {}",
    },
    "effects": {
        "better": "Components that help",
        "worse": "Components that hurt",
        "positive": "Positive interactions",
        "negative": "Negative interactions",
        "unresolved": "Unresolved effects",
    },
}


def findings(analysis: Analysis) -> list[str]:
    sentences = [*outdated(analysis.plan), *_progress(analysis)]
    # If the metric is misspelt, that has been said, and lost runs are not to blame.
    misspelt = analysis.finished and analysis.metric.name not in analysis.reported
    if analysis.records and (analysis.search or not misspelt):
        sentences += [*_comparisons(analysis), *_validators(analysis)]
    return [*sentences, *_missing_files(analysis), *mixtures(analysis.finished)]


def _progress(analysis: Analysis) -> Iterator[str]:
    statuses = analysis.distinct_runs.status
    if not analysis.records:
        yield "No run has ended yet."
    elif len(others := statuses[statuses != "done"].value_counts(sort=False)):
        rest = ", ".join(f"{number:,} {status}" for status, number in others.items())
        yield f"{len(analysis.finished):,} of {count(len(statuses), 'run')} finished; {rest}."
    yield from unfinished_search(analysis.plan)
    yield from _ineffective_settings(analysis)
    yield from _lengths(analysis)
    yield from _roles(analysis)
    asked = (entry.settings for entry in analysis.study.report)
    shown = [each.metric for each in asked if isinstance(each, MetricEntry) and each.metric]
    shown += [
        own.name for entry in analysis.study.report if entry.table for own in entry.table.metrics
    ]
    shown += filter(None, [analysis.study.step, getattr(analysis.metric.selector, "name", None)])
    for name in analysis.study.derived.keys() - analysis.reported.keys():
        shown += sorted(expression(analysis.study.derived[name]).names)
    yield from notes.unreported(analysis, [*analysis.modes, *shown])


def _ineffective_settings(analysis: Analysis) -> Iterator[str]:
    ignored = {key for record in analysis.finished for key in record.unread}
    idle = list(analysis.study.grid)
    for key in analysis.varied_keys:  # One that the trainer never looks at is usually misspelt.
        if any(is_within(key, each) for each in ignored) and all(
            any(is_within(key, each) for each in record.unread)
            for record in analysis.finished
            if any(is_within(own, key) for own in flatten(record.config))
        ):
            idle = [axis for axis in idle if axis != key]
            yield f"No finished run read the setting {key!r}, so varying it changed nothing."
    for axis in filter(analysis.changes_no_curve, idle):
        name = analysis.label(axis)
        yield f"Every value of {name} gave the same curves, so it may have no effect."


def _lengths(analysis: Analysis) -> Iterator[str]:
    if short := sorted(analysis.short_runs):
        yield (
            f"{count(len(short), 'run')} stopped far short of the others, so no verdict rests on"
            f" that (sweeper show {short[0][:8]}). If that is meant, set early_stopping: true."
        )
    search, lengths = analysis.search, {record.reports for record in analysis.finished}
    if search and search.pruner != "none" and not analysis.study.step and len(lengths) > 1:
        yield (
            "Runs report different numbers of times, so the pruner cannot tell how far one has"
            " come, and spares it. Name the metric that measures progress as step."
        )


def _roles(analysis: Analysis) -> Iterator[str]:
    study = analysis.whole_plan.study
    for axis in study.task_axes if study.tasks is None else ():
        if is_named(axis, "fold"):
            yield f"Each value of {axis} has a search of its own, and so a best of its own."
        else:
            advice = "To compare across it: tasks: []."
            yield f"By its name, {axis} is taken for separate tasks. {advice}"
    for axis in study.repeat_axes if study.repeats is None else ():
        yield f"By its name, {axis} is averaged over. To compare its values: repeats: []."


def _comparisons(analysis: Analysis) -> Iterator[str]:
    ranking, families = analysis.ranking, analysis.effects.values()
    tasks = analysis.groups(analysis.cells, analysis.task_axes)
    for task, cells in list(tasks.items())[:MOST_TASKS]:
        sentences = _best(analysis, ranking.loc[analysis.best_first(cells)])
        yield joined(task, " ".join(sentences), by=". ")
    if len(tasks) > MOST_TASKS:
        yield f"The table has {count(len(tasks) - MOST_TASKS, 'more data set')}."
    if ranking.n.any():
        yield from _choice_caveats(analysis)
    if families and not analysis.testable:
        yield notes.why_untested(analysis)
    elif analysis.metric.name in analysis.reported:
        for family in analysis.effects:
            yield from _effects(analysis, family)
        yield from notes.constant_differences(analysis, families)
    if ranking.unresolved.any() or any(
        "unresolved" in set(effects.verdict) for effects in families
    ):
        yield from notes.low_power(analysis)


def _best(analysis: Analysis, ranking: pd.DataFrame) -> Iterator[str]:
    """Describes the ranking of one task, whose first row is its best."""
    best, metric = next(ranking.itertuples()), analysis.metric.name
    spread = "mean ± std, " if analysis.seeds > 1 else ""
    score = analysis.digits(metric).cell(best)
    seeds = count(best.planned, "seed") if analysis.study.min_seeds else analysis.seed_count
    result = f"{analysis.label(metric)} {score} ({spread}{seeds})"
    if analysis.search and len(ranking) == 1:
        yield from _search(analysis, best, result)
    elif not best.complete:
        yield "There is no best: no cell has a finite result on every seed."
    elif len(ranking) == 1:
        yield f"{result}."
    else:
        kind = "Best (an oracle choice)" if analysis.oracle_best else "Best"
        yield f"{kind}: {analysis.describe(best.Index, analysis.compared_axes)}, with {result}."
        if barred := (~ranking.complete).sum():
            yield f"{count(barred, 'cell')} without a result on every seed could not compete."
        yield from _rivals(analysis, ranking)
        yield from _edges(analysis, best.Index)


def _rivals(analysis: Analysis, ranking: pd.DataFrame) -> Iterator[str]:
    marks = (ranking.tied, ranking.unresolved & ~ranking.untested, ranking.untested)
    tied, unresolved, untested = (
        [analysis.title(cell, analysis.compared_axes) for cell in ranking.index[mark]]
        for mark in marks
    )
    if tied:
        margin = notes.margin_text(analysis, analysis.metric.name)
        verdict = f"As good, to within {margin}" if analysis.testable else "The same score"
        yield f"{verdict}: {listing(tied, 3)}."
    if unresolved:
        few = f"There are too few {notes.unit(analysis)}s"
        yield f"{few} to tell it from {count(len(unresolved), 'cell')}: {listing(unresolved, 3)}."
    if untested:
        yield (
            f"Its lead over {count(len(untested), 'cell')} is the same on every"
            f" {notes.unit(analysis)}, so it was not tested against noise: {listing(untested, 3)}."
        )
    if analysis.testable and ranking.complete.sum() > 1 and not (tied or unresolved or untested):
        yield "It beats every other finished cell by more than seed noise."


def _search(analysis: Analysis, final: Any, result: str) -> Iterator[str]:
    cell, objective = final.Index, analysis.objective.name
    points = count(
        len(analysis.points[cell]),
        "schedule" if analysis.study.pbt else "point",
    )
    if cell not in analysis.chosen:
        yield f"There is no best: of {points}, none has a finite result on every seed."
        return
    kind = "oracle search" if analysis.oracle_search else "search"
    yield f"Of {points}, the {kind} chose {analysis.describe(cell)}."
    if analysis.fresh_seeds and not analysis.study.passes_seed:
        yield f"It has {result}, which confirms nothing: the seeds never reach the script."
    elif analysis.fresh_seeds and final.complete:
        yield f"It has {result}: quote this figure."
    elif analysis.fresh_seeds and final.n:
        yield f"It is not confirmed: of its {analysis.seed_count}, {final.note}."
    else:
        yield "No fresh seed has confirmed it."
    (score,) = analysis.scores(objective, "study").loc[[cell]].itertuples()
    text = analysis.digits(objective, "study", analysis.points[cell]).spread(score)
    yield (
        f"Its {analysis.label(objective)} during the search, {text}, is the best of many noisy"
        " figures and flatters it."
    )
    if len(analysis.study.objectives) > 1:
        yield f"The Pareto front has {count(len(analysis.pareto_fronts([cell])), 'point')}."
    yield from _edges(analysis, cell)


def _edges(analysis: Analysis, cell: int) -> Iterator[str]:
    edges, bounds, drawn = [], [], analysis.plan.cells[cell].drawn
    for name in analysis.compared_axes:
        axis, position = analysis.axes[name], analysis.positions[cell][name]
        numbers = [index for index, value in enumerate(axis.values) if is_number(value)]
        # Of two values, both are ends; and most settings cannot go beyond 0.
        if len(numbers) > 2 and position in (numbers[0], numbers[-1]) and axis.values[position]:
            edges.append(axis.label)
    for key, dimension in (analysis.search.space if analysis.search else {}).items():
        if key in drawn and dimension.low is not None and dimension.high is not None:
            given = (dimension.low, drawn[key], dimension.high)
            low, value, high = map(math.log, given) if dimension.log else given
            if not NEAR_BOUND < (value - low) / (high - low) < 1 - NEAR_BOUND:
                bounds.append(analysis.label(key))
    if edges:
        yield f"It lies on the grid's edge in {' and '.join(edges)}: a better value may lie beyond."
    if bounds:
        yield f"It lies at the edge of the search range in {' and '.join(bounds)}."


def _choice_caveats(analysis: Analysis) -> Iterator[str]:
    if set(analysis.ranking["std"].dropna()) == {0}:
        yield "Every seed gave the same value. If the trainer ignores its seed, no test here holds."
    if analysis.oracle_best:
        yield "An oracle choice uses test labels, which real use lacks: its figure is optimistic."
    if analysis.compares and not analysis.testable and not analysis.effects:
        yield notes.why_untested(analysis)
    for name in analysis.modes:
        for caveat in notes.caveats_of(analysis, name):
            yield f"{analysis.label(name)}: {printable(caveat).rstrip('.')}."


def _effects(analysis: Analysis, family: str) -> Iterator[str]:
    effects = analysis.effects[family].sort_values("mean", key=abs, ascending=False, kind="stable")
    digits = notes.effect_digits(analysis, effects)
    baseline = notes.variant_name(analysis, analysis.study.baseline_variant or "")

    def detail(effect: Any) -> str:
        name, delta = notes.effect_name(analysis, effect), digits(effect.mean, "+")
        if effect.resolved:
            p = p_value(effect.p)
            return f"{name} ({delta}, p {p.replace('<', '< ') if '<' in p else f'= {p}'})"
        if effect.verdict == "unresolved":
            return f"{name} ({delta}, {notes.needs(effect, 'about ')})"
        return name

    for verdict, opening in OPENINGS[family].items():
        if len(found := effects[effects.verdict == verdict]):
            yield f"{opening.format(baseline)}: {listing(map(detail, found.itertuples()), 4)}."


def _validators(analysis: Analysis) -> Iterator[str]:
    influence, truth = notes.label_influence(analysis), analysis.truth
    for task, choices in list(analysis.validators.items())[:MOST_TASKS]:
        among = count(len(choices.pool[0]), "candidate")
        if truth:
            digits = analysis.digits(truth.name, "study", choices.pool[0])
            cost = " to ".join(dict.fromkeys(map(digits, choices.regret.agg(["min", "max"]))))
            sentence = (
                f"Choosing among {among} by a label-free validator would have cost {cost} of"
                f" {analysis.label(truth.name)} against the oracle; choosing at random,"
                f" {digits(choices.chance[0])} on average."
            )
            yield joined(task, " ".join([sentence, *influence]), by=". ")
        elif influence:
            yield joined(task, f"The validators chose among {among}", influence[0], by=". ")
    if (rest := len(analysis.validators) - MOST_TASKS) > 0:
        yield f"The validators' table has {count(rest, 'more data set')}."


def _missing_files(analysis: Analysis) -> Iterator[str]:
    for entry in analysis.study.report if analysis.reported else ():
        settings = entry.settings
        if isinstance(settings, RunFigure) and not pictured_runs(analysis, entry.kind, settings):
            which = " that matches its `where`" if settings.where else ""
            yield f"No {entry.kind} figure: no finished run{which} kept {RUN_FILES[entry.kind]}."

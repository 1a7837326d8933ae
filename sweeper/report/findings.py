"""What a study found, in plain sentences, and what limits it."""

import math
from collections import Counter
from collections.abc import Iterator

from sweeper.report.ablation import Effect, effect_digits
from sweeper.report.analysis import Analysis
from sweeper.report.contest import Contest
from sweeper.report.entries import RUN_FILES, pictured_runs
from sweeper.report.evidence import Outcome, Point
from sweeper.report.notes import constant_differences, low_power, unreported, why_untested
from sweeper.report.stamp import mixtures, outdated, unfinished_search
from sweeper.report.text import count, is_number, listing, p_value, printable
from sweeper.report.validators import caveats_of, label_influence
from sweeper.study.report_block import MetricEntry, RunFigure
from sweeper.study.settings import flatten, is_within

NEAR_BOUND = 0.02
"""The share of a search range, at each end, that counts as its edge."""
MOST_CONTESTS = 8


def findings(analysis: Analysis) -> list[str]:
    sentences = [*outdated(analysis), *_progress(analysis)]
    if not analysis.records:
        return sentences
    if analysis.finished and analysis.metric.name not in analysis.reported and not analysis.search:
        # Why there is nothing to compare has been said, and it is not that runs were lost.
        return [*sentences, *_missing_files(analysis), *mixtures(analysis)]
    contests = list(analysis.contests.items())
    for title, contest in contests[:MOST_CONTESTS]:
        said = " ".join(_winner(analysis, contest))
        sentences.append(f"{title}. {said}" if title else said)
    if contests[MOST_CONTESTS:]:
        sentences.append(f"The table has {count(len(contests) - MOST_CONTESTS, 'more data set')}.")
    sentences += _choice_caveats(analysis)
    if analysis.differences and not analysis.testable:
        sentences.append(why_untested(analysis))
    elif analysis.differences and analysis.metric.name in analysis.reported:
        baseline = printable(analysis.study.baseline_variant or "")
        sentences += _effects(analysis, analysis.differences, baseline)
        sentences += _effects(analysis, analysis.effects, None)
        sentences += constant_differences([*analysis.differences, *analysis.effects])
    if analysis.tied or any(
        effect.verdict == "unresolved" for effect in (*analysis.differences, *analysis.effects)
    ):
        sentences += low_power(analysis)
    sentences += [*_validators(analysis), *_missing_files(analysis), *mixtures(analysis)]
    return [sentence for sentence in sentences if sentence]


def _progress(analysis: Analysis) -> Iterator[str]:
    statuses = Counter(run.status for run in analysis.runs.values())
    if not analysis.records:
        yield "No run has ended yet."
    elif statuses.keys() != {"done"}:
        others = ", ".join(f"{n:,} {status}" for status, n in statuses.items() if status != "done")
        yield f"{statuses['done']:,} of {count(len(analysis.runs), 'run')} finished; {others}."
    yield from unfinished_search(analysis)
    yield from _unread(analysis)
    asked = (entry.settings for entry in analysis.study.report)
    yield from unreported(
        analysis,
        [
            *(objective.name for objective in (analysis.metric, *analysis.study.objectives)),
            *(each.metric for each in asked if isinstance(each, MetricEntry) and each.metric),
        ],
    )


def _unread(analysis: Analysis) -> Iterator[str]:
    """A varied key that the trainer never looks at is usually misspelt."""
    ignored = {key for record in analysis.finished for key in record.unread}
    for key in analysis.varied_keys:
        if any(is_within(key, each) for each in ignored) and all(
            any(is_within(key, each) for each in record.unread)
            for record in analysis.finished
            if any(is_within(own, key) for own in flatten(record.config))
        ):
            yield f"No finished run read the setting {key!r}, so varying it changed nothing."


def _winner(analysis: Analysis, contest: Contest[Outcome]) -> Iterator[str]:
    best, alone = contest.best, len(contest.entrants) == 1
    if analysis.search and alone:
        yield from _search(analysis, contest.entrants[0])
    elif best is None:
        yield "There is no best: no cell has a finite result on every seed."
    elif alone:
        yield f"{_result(analysis, best)}."
    else:
        axes = analysis.axes.keys() - set(analysis.data_axes)
        name = analysis.describe_point(best.chosen, axes) if best.chosen else ""
        kind = "Best (an oracle choice)" if analysis.oracle_best else "Best"
        yield f"{kind}: {name}, with {_result(analysis, best)}."
        if barred := len(contest.entrants) - len(contest.finished):
            yield f"{count(barred, 'cell')} without a result on every seed could not compete."
        yield from _rivals(analysis, contest, axes)
        yield from _edges(analysis, best)


def _rivals(analysis: Analysis, contest: Contest[Outcome], axes: set[str]) -> Iterator[str]:
    def names(outcomes: list[Outcome]) -> str:
        return listing((analysis.describe(each.place, axes) for each in outcomes), 3)

    if contest.tied:
        verb = "may be as good" if analysis.testable else "scored the same"
        yield f"{count(len(contest.tied), 'other cell')} {verb}: {names(contest.tied)}."
    if contest.untested:
        yield (
            f"Its lead over {count(len(contest.untested), 'cell')} is the same on every seed, so it"
            f" was not tested against noise: {names(contest.untested)}."
        )
    if analysis.testable and contest.finished[1:] and not (contest.tied or contest.untested):
        yield "It beats every other finished cell by more than seed noise."


def _result(analysis: Analysis, outcome: Outcome) -> str:
    metric = analysis.metric.name
    text = outcome.repeats.sample(metric).text(analysis.digits(metric))
    spread = "mean ± std, " if analysis.seeds > 1 else ""
    return f"{analysis.label(metric)} {text} ({spread}{analysis.seed_count})"


def _search(analysis: Analysis, outcome: Outcome) -> Iterator[str]:
    points, objective = count(len(outcome.points), "point"), analysis.objective.name
    if outcome.chosen is None:
        yield f"There is no best: of {points}, none has a finite result on every seed."
        return
    sample = outcome.chosen.repeats.sample(objective)
    score = sample.figure(analysis.digits(objective, [p.repeats for p in outcome.points]))
    kind = "oracle search" if analysis.oracle_search else "search"
    yield f"Of {points}, the {kind} chose {analysis.describe_point(outcome.chosen)}."
    fresh = outcome.repeats.sample(analysis.metric.name)
    if analysis.fresh_seeds and fresh.complete:
        yield f"It has {_result(analysis, outcome)}: quote this figure."
    elif analysis.fresh_seeds and fresh.values:
        yield f"It is not confirmed: of its {analysis.seed_count}, {fresh.trouble}."
    else:
        yield "No fresh seed has confirmed it."
    yield (
        f"Its {analysis.label(objective)} during the search, {score}, is the best of many noisy"
        " figures and flatters it."
    )
    if len(analysis.study.objectives) > 1:
        yield f"The Pareto front has {count(len(analysis.pareto_front(outcome)), 'point')}."
    yield from _edges(analysis, outcome)


def _edges(analysis: Analysis, best: Outcome) -> Iterator[str]:
    edges = []
    for name, position in best.place.items():
        axis = analysis.axes[name]
        numbers = [index for index, value in enumerate(axis.values) if is_number(value)]
        # Of two values, both are ends; and most settings cannot go beyond 0.
        at_end = len(numbers) > 2 and position in (numbers[0], numbers[-1])
        if at_end and axis.values[position] != 0 and name not in analysis.data_axes:
            edges.append(axis.label)
    if edges:
        yield f"It lies on the grid's edge in {' and '.join(edges)}: a better value may lie beyond."
    if best.chosen and (bounds := _near_bounds(analysis, best.chosen)):
        yield f"It lies at the edge of the search range in {' and '.join(bounds)}."


def _near_bounds(analysis: Analysis, point: Point) -> list[str]:
    near = []
    for key, dimension in (analysis.search.space if analysis.search else {}).items():
        if key in point.cell.drawn and dimension.low is not None and dimension.high is not None:
            numbers = (dimension.low, point.cell.drawn[key], dimension.high)
            low, value, high = map(math.log, numbers) if dimension.log else numbers
            if not NEAR_BOUND < (value - low) / (high - low) < 1 - NEAR_BOUND:
                near.append(analysis.label(key))
    return near


def _choice_caveats(analysis: Analysis) -> Iterator[str]:
    if not any(
        outcome.repeats.sample(analysis.metric.name).values for outcome in analysis.outcomes
    ):
        return
    samples = (outcome.repeats.sample(analysis.metric.name) for outcome in analysis.outcomes)
    if {sample.std for sample in samples if len(sample.values) > 1} == {0}:
        yield "Every seed gave the same value. If the trainer ignores its seed, no test here holds."
    if analysis.oracle_best:
        yield "An oracle choice uses test labels, which real use lacks: its figure is optimistic."
    if analysis.compares and not analysis.testable and not analysis.differences:
        yield why_untested(analysis)
    for name in dict.fromkeys(each.name for each in (analysis.metric, *analysis.study.objectives)):
        for caveat in caveats_of(analysis, name):
            yield f"{analysis.label(name)}: {printable(caveat).rstrip('.')}."


def _effects(analysis: Analysis, effects: list[Effect], baseline: str | None) -> Iterator[str]:
    """Of variants against the baseline or, without one, of a factorial design."""
    digits = effect_digits(analysis, effects)
    if baseline is None:
        openings = {
            "better": "Components that help",
            "worse": "Components that hurt",
            "positive": "Positive interactions",
            "negative": "Negative interactions",
            "unresolved": "Unresolved effects",
        }
    else:
        openings = {
            "better": f"Better than {baseline}",
            "worse": f"Worse than {baseline}",
            "unresolved": f"Cannot be told from {baseline}, which is no proof that they are equal",
            "identical": f"Identical to {baseline} on every seed",
            "incomplete": f"Not judged against {baseline}, as some seeds have no result",
        }

    def detail(effect: Effect) -> str:
        name, delta = effect.describe(analysis), digits(effect.estimate.mean, "+")
        if effect.resolved:
            p = p_value(effect.estimate.p)
            return f"{name} ({delta}, p {p.replace('<', '< ') if '<' in p else f'= {p}'})"
        return f"{name} ({delta}, needs {effect.needs})" if effect.needs else name

    for verdict, opening in openings.items():
        if found := [effect for effect in effects if effect.verdict == verdict]:
            found.sort(key=lambda effect: -abs(effect.estimate.mean))
            yield f"{opening}: {listing(map(detail, found), 4)}."


def _validators(analysis: Analysis) -> Iterator[str]:
    influence = label_influence(analysis)
    for selection in analysis.selections[:MOST_CONTESTS]:
        among = count(len(selection.candidates), "candidate")
        title = f"{selection.title}. " if selection.title else ""
        if selection.truth is None:
            if influence:
                yield f"{title}The validators chose among {among}. {influence[0]}"
            continue
        digits = analysis.digits(selection.truth.name, [p.repeats for p in selection.candidates])
        regrets = sorted(choice.regret for choice in selection.choices)
        cost = " to ".join(dict.fromkeys(map(digits, (regrets[0], regrets[-1]))))
        sentence = (
            f"{title}Choosing among {among} by a label-free validator"
            f" would have cost {cost} of {analysis.label(selection.truth.name)} against the oracle;"
            f" choosing at random, {digits(selection.random_regret)} on average."
        )
        yield " ".join([sentence, *influence])
    if rest := analysis.selections[MOST_CONTESTS:]:
        yield f"The validators' table has {count(len(rest), 'more data set')}."


def _missing_files(analysis: Analysis) -> Iterator[str]:
    for entry in analysis.study.report if analysis.reported else ():
        settings = entry.settings
        if isinstance(settings, RunFigure) and not pictured_runs(analysis, entry.kind, settings):
            which = " that matches its `where`" if settings.where else ""
            yield f"No {entry.kind} figure: no finished run{which} kept {RUN_FILES[entry.kind]}."

"""What choosing without test labels would have picked, and what that would have cost."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from sweeper.report.evidence import Evidence, Point
from sweeper.report.inference import rank_correlation
from sweeper.report.samples import sign
from sweeper.study.search_block import Objective

BLIND_SAMPLERS = ("random", "qmc")
"""Their draws do not depend on any result."""


@dataclass(frozen=True)
class Choice:
    validator: Objective
    picks: list[Point]
    """Several where it cannot decide. `score` is then their mean."""
    score: float
    """On the oracle metric; NaN where there are no test labels, as for the two below."""
    regret: float
    correlation: float
    """Spearman's, signed so that +1 ranks the configs as the oracle does."""
    caveats: list[str]
    candidates: int
    """How many configs it chose among."""


@dataclass(frozen=True)
class Selection:
    title: str
    """The data that these configs share, if the study has several."""
    candidates: list[Point]
    truth: Objective | None
    """None where no cost can be given: there are no test labels, or they pruned the search."""
    oracle: Point | None
    random_regret: float
    choices: list[Choice]


def selections(evidence: Evidence) -> list[Selection]:
    """Only between configs that finished every seed; in a search, on the search's own seeds."""
    validators = [
        Objective(name=name, mode=validator.mode)
        for name, validator in evidence.plan.validators.items()
        if name in evidence.reported
    ]
    truth = None if _pruned_by_labels(evidence) else _truth(evidence)
    found = []
    for title, contest in evidence.contests.items() if validators else ():
        points = {p.repeats.ids: p for outcome in contest.entrants for p in outcome.points}
        candidates = _finished(points.values(), truth or evidence.metric)
        if len(candidates) < 2:
            continue
        oracle, random_regret = None, math.nan
        if truth:
            merits = [point.repeats.merit(truth) for point in candidates]
            oracle = candidates[merits.index(max(merits))]
            random_regret = max(merits) - fmean(merits)
        choices = [
            _choice(evidence, validator, judged, truth, oracle)
            for validator in validators
            if len(judged := _finished(candidates, validator)) > 1
        ]
        if choices:
            found.append(Selection(title, candidates, truth, oracle, random_regret, choices))
    return found


def label_influence(evidence: Evidence) -> list[str]:
    """Says how test labels shaped the candidates, if they did."""
    if _pruned_by_labels(evidence):
        return [
            "Test labels pruned the search and so picked these candidates: any choice among them"
            " would look good, so regret and rank correlation are left out. To measure them,"
            " search with no pruner."
        ]
    adaptive = evidence.search is not None and evidence.search.sampler not in BLIND_SAMPLERS
    return [
        "The sampler that drew these candidates could steer by test labels, so a search without"
        " them may do worse."
    ] * (adaptive and evidence.oracle_search)


def _pruned_by_labels(evidence: Evidence) -> bool:
    return evidence.oracle_search and any(run.status == "pruned" for run in evidence.runs.values())


def caveats_of(evidence: Evidence, metric: str) -> list[str]:
    """What its trainer warns of, for the keys that this study varies."""
    validator = evidence.plan.validators.get(metric)
    caveats = validator.caveats if validator else {}
    return list(dict.fromkeys(text for key, text in caveats.items() if key in evidence.varied_keys))


def _truth(evidence: Evidence) -> Objective | None:
    """A trainer gives no mode for an oracle metric: the study's own if it names it, else max."""
    names = [name for name in evidence.plan.oracle_metrics if name in evidence.reported]
    named = [each for each in (evidence.metric, *evidence.study.objectives) if each.name in names]
    return next(iter(named or [Objective(name=name, mode="max") for name in names]), None)


def _finished(points: Iterable[Point], metric: Objective) -> list[Point]:
    return [point for point in points if point.repeats.sample(metric.name).complete]


def _choice(
    evidence: Evidence,
    validator: Objective,
    points: list[Point],
    truth: Objective | None,
    oracle: Point | None,
) -> Choice:
    merits = [point.repeats.merit(validator) for point in points]
    top = max(merits)
    picks = [point for point, merit in zip(points, merits, strict=True) if merit == top]
    score = regret = correlation = math.nan
    if truth and oracle:
        score = sign(truth.mode) * fmean(point.repeats.merit(truth) for point in picks)
        regret = fmean(oracle.repeats.merit(truth) - p.repeats.merit(truth) for p in picks)
        correlation = rank_correlation(merits, [point.repeats.merit(truth) for point in points])
    caveats = caveats_of(evidence, validator.name)
    return Choice(validator, picks, score, regret, correlation, caveats, len(points))

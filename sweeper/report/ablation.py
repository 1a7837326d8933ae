"""Differences paired by seed: each variant from the baseline, and a factorial design's effects."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sweeper.report.axes import VARIANT, Place
from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.inference import ALPHA, MOST_SEEDS, Estimate, estimate_family, seeds_needed
from sweeper.report.samples import sign
from sweeper.report.text import Digits, printable

ALL_ORDERS_UP_TO = 4
"""With more components than this, interactions stop at pairs."""


@dataclass(frozen=True)
class Effect:
    name: str
    """A variant, a component, or components joined by ×."""
    place: Place
    """On the grid."""
    estimate: Estimate
    verdict: str
    """better, worse, positive, negative, unresolved, identical, incomplete or untested."""
    seeds_needed: int | None = None

    @property
    def resolved(self) -> bool:
        return self.verdict in ("better", "worse", "positive", "negative")

    @property
    def needs(self) -> str:
        if self.seeds_needed is None:
            return ""
        many = self.seeds_needed > MOST_SEEDS
        return f"over {MOST_SEEDS:,} seeds" if many else f"about {self.seeds_needed} seeds"

    def describe(self, evidence: Evidence) -> str:
        where = evidence.describe(self.place)
        return printable(self.name) + (f" at {where}" if where else "")


@dataclass(frozen=True)
class _Contrast:
    name: str
    place: Place
    differences: list[float]
    same_runs: bool = False
    interaction: bool = False


def variant_effects(evidence: Evidence) -> list[Effect]:
    """A variant that removes an axis meets the baseline at each of its values, and vice versa."""
    variants, metric = _by_variant(evidence), evidence.metric.name
    baseline = variants.pop(evidence.study.baseline_variant or "", [])
    contrasts = [
        _Contrast(
            name,
            _on_grid({**base.place, **outcome.place}),
            outcome.repeats.sample(metric).minus(base.repeats.sample(metric)),
            same_runs=bool(base.repeats.ids) and base.repeats.ids == outcome.repeats.ids,
        )
        for name, outcomes in variants.items()
        for outcome, base in _matches(outcomes, baseline)
    ]
    return _judged(contrasts, evidence)


def factorial_effects(evidence: Evidence) -> list[Effect]:
    """The usual contrasts of a two-level design, taken within each seed.

    A main effect is the mean with a component minus the mean without. An interaction of two is
    half of what one's effect gains when the other is on.
    """
    design = evidence.study.ablation
    if design is None or design.design != "factorial":
        return []
    switched_on, names = design.switched_on(), list(design.components)
    levels = np.array([[1 if name in on else -1 for name in names] for on in switched_on.values()])
    orders = range(1, len(names) + 1 if len(names) <= ALL_ORDERS_UP_TO else 3)
    terms = [term for order in orders for term in combinations(range(len(names)), order)]
    variants = _by_variant(evidence)
    full = variants.get(next(iter(switched_on)), [])
    corners = defaultdict(list)
    for variant in switched_on:
        for outcome, anchor in _matches(variants.get(variant, []), full):
            corners[anchor].append(outcome.repeats.sample(evidence.metric.name).values)
    contrasts = []
    for anchor, samples in corners.items():
        whole = len(samples) == len(levels)
        seeds = [seed for seed in samples[0] if whole and all(seed in each for each in samples)]
        for term in terms:
            weights = levels[:, term].prod(axis=1) / (len(levels) / 2)
            # An exact sum, so that a component that changes nothing has an effect of exactly 0.
            differences = [math.fsum(weights * [each[s] for each in samples]) for s in seeds]
            name = " × ".join(names[index] for index in term)
            place = _on_grid(anchor.place)
            contrasts.append(_Contrast(name, place, differences, interaction=len(term) > 1))
    return _judged(contrasts, evidence)


def effect_digits(evidence: Evidence, effects: list[Effect]) -> Digits:
    """Paired intervals can be far narrower than the spread that the cells' digits suit."""
    digits = evidence.digits(evidence.metric.name)
    found = (effect.estimate for effect in effects)
    widths = [each.high - each.mean for each in found if not each.constant]
    widths = [width for width in widths if 0 < width < math.inf]
    return digits.resolving(min(widths)) if widths else digits


def _by_variant(evidence: Evidence) -> dict[str, list[Outcome]]:
    variants = defaultdict(list)
    for outcome in evidence.outcomes:
        if (variant := outcome.points[0].cell.variant) is not None:
            variants[variant].append(outcome)
    return dict(variants)


def _on_grid(place: Place) -> Place:
    return {name: position for name, position in place.items() if name != VARIANT}


def _matches(left: list[Outcome], right: list[Outcome]) -> Iterator[tuple[Outcome, Outcome]]:
    """The pairs that agree on every grid axis that both have."""
    shapes = defaultdict(list)
    for outcome in right:
        shapes[frozenset(_on_grid(outcome.place))].append(outcome)
    indexes: dict[tuple[frozenset[str], ...], dict[tuple[int, ...], list[Outcome]]] = {}
    for outcome in left:
        for shape, others in shapes.items():
            shared = shape.intersection(outcome.place)
            names = sorted(shared)
            if (shape, shared) not in indexes:
                index = indexes[shape, shared] = defaultdict(list)
                for other in others:
                    index[tuple(other.place[name] for name in names)].append(other)
            for other in indexes[shape, shared][tuple(outcome.place[name] for name in names)]:
                yield outcome, other


def _judged(contrasts: list[_Contrast], evidence: Evidence) -> list[Effect]:
    effects = []
    estimates = estimate_family([contrast.differences for contrast in contrasts])
    for contrast, found in zip(contrasts, estimates, strict=True):
        if evidence.biased:
            found = Estimate(found.n, found.mean)
        effects.append(
            Effect(contrast.name, contrast.place, found, _verdict(contrast, found, evidence))
        )
    unresolved = [index for index, effect in enumerate(effects) if effect.verdict == "unresolved"]
    needed = seeds_needed([effects[index].estimate for index in unresolved], len(effects))
    for index, seeds in zip(unresolved, needed, strict=True):
        effects[index] = replace(effects[index], seeds_needed=seeds)
    return effects


def _verdict(contrast: _Contrast, found: Estimate, evidence: Evidence) -> str:
    if contrast.same_runs:
        return "identical"
    if found.n < evidence.seeds:
        return "incomplete"  # The seeds that survived are no fair sample.
    if not evidence.testable:
        return "untested"
    if not any(contrast.differences):
        return "identical"
    if not found.p < ALPHA:
        return "unresolved"
    if contrast.interaction:
        return "positive" if found.mean > 0 else "negative"
    return "better" if sign(evidence.metric.mode) * found.mean > 0 else "worse"

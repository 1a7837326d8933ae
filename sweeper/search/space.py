"""This translates a study's search space into Optuna's distributions."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from sweeper.study.consistency import is_among
from sweeper.study.search_block import Dimension

type Point = dict[str, Any]
COMBINATIONS_TRIED = 100


class Space:
    def __init__(self, dimensions: Mapping[str, Dimension], fixed: Mapping[str, Any]) -> None:
        """`fixed` holds the other settings, on which a dimension may be conditional."""
        self.dimensions, self.fixed = dimensions, fixed
        self.distributions = {key: _distribution(own) for key, own in dimensions.items()}

    def point(self, value_of: Callable[[str], Any]) -> Point:
        point: Point = {}
        for key, dimension in self.dimensions.items():
            known = {**self.fixed, **point}
            if all(k in known and is_among(known[k], own) for k, own in dimension.when.items()):
                point[key] = value_of(key)
        return point

    def draw(self, trial: optuna.Trial) -> Point:
        return self.point(lambda key: self._suggest(trial, key))

    def holds(self, point: Point) -> bool:
        same_keys = self.point(point.get).keys() == point.keys()
        return same_keys and all(self.dimensions[key].holds(point[key]) for key in point)

    def params(self, point: Point) -> dict[str, Any]:
        """Choices go by label, since Optuna takes 1 and true for the same."""
        own = self.normalised(point)
        return {k: _label(v) if self.dimensions[k].choices else v for k, v in own.items()}

    def normalised(self, point: Point) -> Point:
        """Writes each value as the space now does, since 1 may have become 1.0."""
        own = {}
        for key, value in point.items():
            dimension = self.dimensions[key]
            if dimension.choices:
                equal = [choice for choice in dimension.choices if choice == value]
                own[key] = next((c for c in equal if type(c) is type(value)), equal[0])
            else:
                own[key] = int(value) if dimension.is_integer else float(value)
        return own

    def extremes(self) -> Iterator[Iterator[Point]]:
        """For every choice and both ends of every range, yields points that take that value."""
        for key, dimension in self.dimensions.items():
            for value in _ends(dimension):
                yield self._points_with(self._enabling(key) | {key: value})
        if not self.dimensions:
            yield iter([{}])

    def _points_with(self, fixed: Point) -> Iterator[Point]:
        """The first has the first value of the others, and the rest have random ones."""
        yield self.point(({key: _ends(own)[0] for key, own in self.dimensions.items()} | fixed).get)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        for _ in range(COMBINATIONS_TRIED):
            trial = study.ask()
            yield self.point(({k: self._suggest(trial, k) for k in self.dimensions} | fixed).get)

    def _enabling(self, key: str) -> Point:
        """Finds values of other dimensions under which this one is sampled."""
        needed: Point = {}
        for other, wanted in self.dimensions[key].when.items():
            if other in self.dimensions:
                options = [wanted, *wanted] if isinstance(wanted, list) else [wanted]
                possible = [value for value in options if self.dimensions[other].holds(value)]
                needed |= self._enabling(other) | ({other: possible[0]} if possible else {})
        return needed

    def _suggest(self, trial: optuna.Trial, key: str) -> Any:
        choices, own = self.dimensions[key].choices, self.distributions[key]
        if isinstance(own, IntDistribution):
            return trial.suggest_int(key, own.low, own.high, step=own.step, log=own.log)
        if isinstance(own, FloatDistribution):
            value = trial.suggest_float(key, own.low, own.high, step=own.step, log=own.log)
            return min(max(float(f"{value:.12g}") + 0.0, own.low), own.high)
        by_label = {_label(choice): choice for choice in choices or ()}
        return by_label[trial.suggest_categorical(key, list(by_label))]


def _distribution(dimension: Dimension) -> BaseDistribution:
    low, high, step = dimension.low, dimension.high, dimension.step
    if low is None or high is None:
        return CategoricalDistribution(list(dict.fromkeys(map(_label, dimension.choices or ()))))
    if dimension.is_integer:
        return IntDistribution(int(low), int(high), dimension.log, int(step or 1))
    return FloatDistribution(low, high, dimension.log, step)


def _ends(dimension: Dimension) -> list[Any]:
    kind = int if dimension.is_integer else float
    return dimension.choices or [kind(dimension.low or 0), kind(dimension.high or 0)]


def _label(choice: Any) -> str:
    return json.dumps(choice, sort_keys=True, ensure_ascii=False)

"""The axes of a study, and where on them a cell lies."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from sweeper.report.text import distinct_settings, is_number, printable, setting
from sweeper.store.plan import Plan

VARIANT = "variant"
type Place = Mapping[str, int]
"""A position on each axis. An axis that the cell's variant removes is absent."""


class Axis:
    def __init__(self, name: str, label: str, values: Iterable[Any], named: bool = False) -> None:
        self.name, self.label = name, label
        self.named = named
        """Whether its values are names given to groups of settings."""
        self.values = list({_identity(value): value for value in values}.values())
        if all(value is None or is_number(value) for value in self.values):
            self.values.sort(key=lambda value: (value is None, value))
        self.ticks = distinct_settings(self.values)
        self._positions = {_identity(value): index for index, value in enumerate(self.values)}

    @property
    def noun(self) -> str:
        """Its label within a sentence."""
        return VARIANT if self.name == VARIANT else self.label

    def position(self, value: Any) -> int | None:
        return self._positions.get(_identity(value))

    def tick(self, position: int | None) -> str:
        return "not swept" if position is None else self.ticks[position]

    def describe(self, position: int | None) -> str:
        tick = self.tick(position)
        if self.name == VARIANT:
            return tick
        return f"{self.label} {tick}" if position is None else f"{self.label} = {tick}"

    def positions(self, places: Sequence[Place]) -> list[int | None]:
        """Every planned position, run or not, then None for the places that lack this axis."""
        has = {self.name in place for place in places} or {True}
        return [*(range(len(self.values)) if True in has else ()), *[None] * (False in has)]

    @property
    def numeric(self) -> bool:
        return all(map(is_number, self.values))

    @property
    def logarithmic(self) -> bool:
        """Whether the values are spread more evenly by ratio than by difference."""
        if not self.numeric or len(self.values) < 3 or self.values[0] <= 0:
            return False
        steps = [b - a for a, b in pairwise(self.values)]
        ratios = [b / a - 1 for a, b in pairwise(self.values)]
        return max(ratios) / min(ratios) < max(steps) / min(steps)


def _identity(value: Any) -> Any:
    """Lists can be keys, and `true` is not `1`."""
    return value if is_number(value) else json.dumps(value, sort_keys=True, default=str)


def label_of(plan: Plan, name: str) -> str:
    return printable(plan.labels.get(name, name))


def describe_draw(plan: Plan, key: str, value: Any) -> str:
    return f"{label_of(plan, key)} = {setting(value)}"


def describe_run(
    plan: Plan, axes: Mapping[str, Axis], coordinates: Mapping[str, Any], seed: int
) -> str:
    """From its variant, grid point and draw."""
    parts = [
        axis.describe(axis.position(value))
        if (axis := axes.get(name))
        else describe_draw(plan, name, value)
        for name, value in coordinates.items()
    ]
    return ", ".join([*parts, f"seed {seed}"])


def axes_of(plan: Plan) -> dict[str, Axis]:
    axes = {}
    if variants := plan.study.all_variants:
        axes[VARIANT] = Axis(VARIANT, "Variant", variants, named=True)
    for name, values in plan.study.grid.items():
        used = [cell.point[name] for cell in plan.cells if name in cell.point]
        axes[name] = Axis(name, label_of(plan, name), [*values, *used], isinstance(values, dict))
    return axes

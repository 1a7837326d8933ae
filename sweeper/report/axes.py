"""An axis orders and labels the values of a grid key, or the variants."""

import json
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import Any

from sweeper.store.plan import Plan
from sweeper.text import distinct_settings, is_number, joined, printable, setting

VARIANT = "variant"
NOT_SWEPT = -1
"""A cell has this position on an axis that its variant removes."""


class Axis:
    def __init__(
        self,
        name: str,
        label: str,
        values: Iterable[Any],
        named: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self.label = name, label
        self.named = named
        """Its values are names given to groups of settings."""
        self.values = list({_identity(value): value for value in values}.values())
        if all(value is None or is_number(value) for value in self.values):
            self.values.sort(key=lambda value: (value is None, value))
        ticks = distinct_settings(self.values)
        self.ticks = [printable((labels or {}).get(tick, tick)) for tick in ticks]
        self._positions = {_identity(value): index for index, value in enumerate(self.values)}
        self.noun = label.lower() if name == VARIANT else label
        """A sentence calls the axis this."""
        self.numeric = all(map(is_number, self.values))

    def position(self, value: Any) -> int:
        return self._positions.get(_identity(value), NOT_SWEPT)

    def tick(self, position: int) -> str:
        return "not swept" if position == NOT_SWEPT else self.ticks[position]

    def describe(self, position: int) -> str:
        tick = self.tick(position)
        if self.name == VARIANT:
            return tick
        return f"{self.label} {tick}" if position == NOT_SWEPT else f"{self.label} = {tick}"

    def positions(self, used: Collection[int]) -> list[int]:
        """Lists every planned position, run or not, then `NOT_SWEPT` if that is used."""
        planned = [] if set(used) == {NOT_SWEPT} else list(range(len(self.values)))
        return [*planned, NOT_SWEPT] if NOT_SWEPT in set(used) else planned

    @property
    def logarithmic(self) -> bool:
        """Tells whether the values are spread more evenly by ratio than by difference."""
        if not self.numeric or len(self.values) < 3 or self.values[0] <= 0:
            return False
        steps = [b - a for a, b in pairwise(self.values)]
        ratios = [b / a - 1 for a, b in pairwise(self.values)]
        return max(ratios) / min(ratios) < max(steps) / min(steps)


def _identity(value: Any) -> Any:
    """Lists can be keys, and `true` is not `1`."""
    return value if is_number(value) else json.dumps(value, sort_keys=True, default=str)


def label_of(plan: Plan, name: str) -> str:
    return printable((plan.labels | plan.study.style.labels).get(name, name))


def describe(plan: Plan, axes: Mapping[str, Axis], coordinates: Mapping[str, Any]) -> str:
    """Names a config by its variant, grid point and sampled values."""
    return ", ".join(
        axis.describe(axis.position(value))
        if (axis := axes.get(name))
        else f"{label_of(plan, name)} = {setting(value)}"
        for name, value in coordinates.items()
    )


def describe_run(
    plan: Plan, axes: Mapping[str, Axis], coordinates: Mapping[str, Any], seed: int
) -> str:
    return joined(describe(plan, axes, coordinates), f"seed {seed}")


def axes_of(plan: Plan) -> dict[str, Axis]:
    axes, labels = {}, plan.study.style.labels
    if variants := plan.study.all_variants:
        axes[VARIANT] = Axis(VARIANT, labels.get(VARIANT, "Variant"), variants, True, labels)
    for name, values in plan.study.grid.items():
        used = [cell.point[name] for cell in plan.cells if name in cell.point]
        named = isinstance(values, dict) or name in plan.study.task_axes
        named = named and not any(map(is_number, values))
        axes[name] = Axis(name, label_of(plan, name), [*values, *used], named, labels)
    return axes

"""This perturbs a point, as population-based training does (Jaderberg et al., 2017)."""

import math
from random import Random
from typing import Any

from sweeper.search.space import Point, Space
from sweeper.study.search_block import Dimension

RESAMPLED = 0.25
NUDGE = 0.1
"""A value moves by this share of its range, since a factor could never leave 0."""


def explore(space: Space, point: Point, random: Random) -> Point:
    def value_of(key: str) -> Any:
        dimension = space.dimensions[key]
        is_resampled = key not in point or random.random() < RESAMPLED
        if dimension.choices:
            return random.choice(dimension.choices) if is_resampled else point[key]
        return _number(dimension, None if is_resampled else point[key], random)

    return space.point(value_of)


def _number(dimension: Dimension, old: float | None, random: Random) -> float:
    """Moves the old value up or down or, without one, samples the range."""
    low, high = dimension.low or 0, dimension.high or 0
    scale, unscale = (math.log, math.exp) if dimension.log else (float, float)
    span, sign = scale(high) - scale(low), random.choice([-1, 1])
    new = unscale(
        scale(low) + random.random() * span if old is None else scale(old) + sign * NUDGE * span
    )
    if step := dimension.step or (1 if dimension.is_integer else None):
        if old is not None and abs(new - old) < step:
            new = old + sign * step
        new = low + step * round((new - low) / step)
    new = min(max(new, low), high)
    return round(new) if dimension.is_integer else min(max(float(f"{new:.12g}") + 0.0, low), high)

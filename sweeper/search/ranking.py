"""This ranks a search's points, by one objective or by Pareto dominance."""

from collections.abc import Sequence

import numpy as np

from sweeper.study.search_block import Objective


def top_points(
    values: Sequence[Sequence[float] | None],
    objectives: Sequence[Objective],
    count: int,
    metric: Objective,
) -> list[int]:
    """Returns the best points or, with several objectives, a spread along the Pareto front.

    The spread starts at the best on `metric`, by which the report chooses.
    """
    signs = [objective.sign for objective in objectives]
    merits = {
        number: [sign * value for sign, value in zip(signs, own, strict=True)]
        for number, own in enumerate(values)
        if own is not None
    }
    numbers = list(merits)
    if len(objectives) == 1:
        return sorted(numbers, key=merits.__getitem__, reverse=True)[:count]
    front = [numbers[at] for at in non_dominated(list(merits.values()))]
    if metric in objectives:
        front.sort(key=lambda number: merits[number][objectives.index(metric)], reverse=True)
    spread = (round(at * (len(front) - 1) / max(count - 1, 1)) for at in range(count))
    return [front[at] for at in dict.fromkeys(spread)] if front else []


def non_dominated(merits: Sequence[Sequence[float]]) -> list[int]:
    """Returns their positions, best first on the first objective. More is better."""
    front: list[int] = []
    rows = np.array(merits, dtype=float)
    # In this order, only a point that came earlier can beat a later one.
    for at in sorted(range(len(merits)), key=lambda at: list(merits[at]), reverse=True):
        beaten = ((rows[front] >= rows[at]).all(1) & (rows[front] > rows[at]).any(1)).any()
        if np.isfinite(rows[at]).all() and not beaten:
            front.append(at)
    return front

"""This chooses the points of a search that are confirmed on fresh seeds."""

from collections.abc import Sequence

from sweeper.search.pareto import non_dominated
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
    signs = [1 if objective.mode == "max" else -1 for objective in objectives]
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

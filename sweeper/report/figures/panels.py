"""Splits outcomes into panels by the axes that a figure does not show, so none is averaged away."""

import math
from collections.abc import Collection

from sweeper.report.evidence import Evidence, Outcome

MOST_PANELS = 12


def panels(
    evidence: Evidence, shown: Collection[str | None], most: int = MOST_PANELS
) -> tuple[dict[str, list[Outcome]], list[str]]:
    """The outcomes by panel title, and a note if some panels had to be left out."""
    others = evidence.axes.keys() - set(shown)
    groups = evidence.grouped(evidence.outcomes, others) or {"": []}
    if len(groups) <= most:
        return groups, []
    kept = list(evidence.grouped(evidence.best_first(evidence.outcomes), others))[:most]
    note = f"The {most} of {len(groups):,} panels with the best cells; summary.csv has all."
    return {title: outcomes for title, outcomes in groups.items() if title in kept}, [note]


def panel_columns(evidence: Evidence, shown: Collection[str | None], count: int) -> int | None:
    """With two or more axes as panels, a column for each value of the last, if those fit."""
    sizes = [len(axis.values) for name, axis in evidence.axes.items() if name not in shown]
    sizes = [size for size in sizes if size > 1]
    return sizes[-1] if sizes[1:] and sizes[-1] <= 5 and math.prod(sizes) == count else None

"""The axes that a figure does not show become its panels, so that none is averaged away."""

import math
from collections.abc import Collection

from sweeper.report.analysis import Analysis

MOST_PANELS = 12


def panels(
    analysis: Analysis, shown: Collection[str | None], most: int = MOST_PANELS
) -> tuple[dict[str, list[int]], list[str]]:
    """Returns the cells by panel title, and a note if some panels had to be left out."""
    others = analysis.axes.keys() - set(shown)
    groups = analysis.groups(analysis.cells, others) or {"": []}
    if len(groups) <= most:
        return groups, []
    kept = list(analysis.groups(analysis.best_first(analysis.cells), others))[:most]
    note = f"The {most} of {len(groups):,} panels with the best cells; summary.csv has all."
    return {title: cells for title, cells in groups.items() if title in kept}, [note]


def panel_columns(analysis: Analysis, shown: Collection[str | None], count: int) -> int | None:
    """With two or more axes as panels, each value of the last gets a column, if those fit."""
    sizes = [len(axis.values) for name, axis in analysis.axes.items() if name not in shown]
    sizes = [size for size in sizes if size > 1]
    return sizes[-1] if sizes[1:] and sizes[-1] <= 5 and math.prod(sizes) == count else None

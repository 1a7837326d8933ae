"""This finds the points that no other beats on every objective."""

from collections.abc import Sequence

import numpy as np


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

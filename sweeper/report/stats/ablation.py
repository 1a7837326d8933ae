"""These functions test differences paired by seed: of variants, and of a factorial design.

`values` has a row a cell and a column a seed, and `grid` holds those cells' grid positions.
"""

import math
from itertools import combinations, product

import numpy as np
import pandas as pd

from sweeper.report.axes import NOT_SWEPT
from sweeper.report.stats.inference import ALPHA, Design, holm, seeds_needed, t_test
from sweeper.report.stats.scores import SIGN
from sweeper.study.schema import Ablation

ALL_ORDERS_UP_TO = 4
"""With more components than this, interactions stop at pairs."""
RESOLVED = ("better", "worse", "positive", "negative")
type Contrasts = tuple[pd.DataFrame, pd.DataFrame]
"""The first frame names and places each contrast. The second has its difference on each seed."""


def variant_contrasts(
    values: pd.DataFrame, grid: pd.DataFrame, cells: pd.DataFrame, baseline: str
) -> Contrasts:
    """Subtracts the baseline from each other variant. `cells` has `variant` and `first_run`."""
    pairs = _pairs(grid[cells.variant != baseline], grid[cells.variant == baseline])

    def sides(frame: pd.DataFrame) -> list[pd.DataFrame]:
        return [frame.loc[pairs[side]].reset_index(drop=True) for side in ("left", "right")]

    (ours, theirs), (left, right) = sides(cells), sides(values)
    contrasts = pd.DataFrame({"name": ours.variant, "same": ours.first_run == theirs.first_run})
    places = [_place(grid, row) for row in np.maximum(*sides(grid)).to_numpy()]
    complete = ours.complete & theirs.complete
    contrasts["cells"] = pairs[["left", "right"]].to_numpy().tolist()
    return contrasts.assign(place=places, interaction=False, complete=complete), left - right


def factorial_contrasts(
    values: pd.DataFrame, grid: pd.DataFrame, cells: pd.DataFrame, design: Ablation
) -> Contrasts:
    """Takes the usual contrasts of a two-level design within each seed.

    A main effect is the mean with a component minus the mean without. An interaction of two is
    half of what one's effect gains when the other is on.
    """
    switched_on, names = design.switched_on(), list(design.components)
    levels = np.array([[1 if name in on else -1 for name in names] for on in switched_on.values()])
    orders = range(1, len(names) + 1 if len(names) <= ALL_ORDERS_UP_TO else 3)
    terms = [term for order in orders for term in combinations(range(len(names)), order)]
    pairs = _pairs(grid, grid[cells.variant == next(iter(switched_on))])
    contrasts, differences = [], []
    for full, corners in pairs.groupby("right", sort=False).left:
        seeds, place = values.loc[corners].to_numpy().T, _place(grid, grid.loc[full])
        whole, complete = len(corners) == len(levels), cells.complete[corners].all()
        for term in terms:
            weights = levels[:, term].prod(axis=1) / (len(levels) / 2)
            name = " × ".join(names[at] for at in term)
            contrasts.append((name, False, place, len(term) > 1, complete, corners.tolist()))
            # The sum is exact, so that a component that changes nothing has an effect of 0.
            differences.append([math.fsum(weights * seed) if whole else np.nan for seed in seeds])
    columns = ["name", "same", "place", "interaction", "complete", "cells"]
    return pd.DataFrame(contrasts, columns=columns), pd.DataFrame(differences)


def judge(contrasts: Contrasts, mode: str, seeds: int, design: Design | None) -> pd.DataFrame:
    """Tests the contrasts as one family, and gives each a verdict."""
    effects = contrasts[0].join(t_test(contrasts[1], design or Design()))
    effects["p"] = holm(effects.p)
    is_zero = (effects["mean"] == 0) & (effects["std"] == 0)
    is_untested = effects.constant | (design is None)
    effects.loc[is_untested | ~effects.complete, "p"] = np.nan
    effects.loc[is_untested & ~is_zero, ["ci_low", "ci_high"]] = np.nan
    verdicts = [
        (effects.same, "identical"),
        # The seeds that survived are no fair sample.
        ((effects.n < seeds) | ~effects.complete, "incomplete"),
        (is_zero, "identical"),
        (is_untested, "untested"),
        (~(effects.p < ALPHA), "unresolved"),
        (effects.interaction, np.where(effects["mean"] > 0, "positive", "negative")),
        (SIGN[mode] * effects["mean"] > 0, "better"),
    ]
    conditions, names = zip(*verdicts, strict=True)
    effects["verdict"] = np.select(conditions, names, default="worse")
    # More seeds would not help where folds are the unit.
    is_open = (effects.verdict == "unresolved") & (not (design and design.overlap))
    needed = seeds_needed(effects[is_open], len(effects))
    return effects.assign(
        resolved=effects.verdict.isin(RESOLVED), seeds_needed=needed.astype("Int64")
    )


def _place(grid: pd.DataFrame, positions: np.ndarray) -> dict[str, int]:
    return dict(zip(grid, positions.tolist(), strict=True))


def _pairs(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Matches the cells that agree on every grid axis that both have, in the order of `left`."""

    def by_swept_axes(grid: pd.DataFrame, side: str) -> list[pd.DataFrame]:
        # The constant column gives cells that share no axis something to be merged on.
        grid = grid.add_prefix("axis ").assign(constant=0)
        groups = grid.groupby([grid[name] == NOT_SWEPT for name in grid])
        swept = (part.loc[:, part.iloc[0] != NOT_SWEPT] for _, part in groups)
        return [part.reset_index(names=side) for part in swept]

    sides = product(by_swept_axes(left, "left"), by_swept_axes(right, "right"))
    merged = [ours.merge(theirs)[["left", "right"]] for ours, theirs in sides]
    pairs = pd.concat(merged) if merged else pd.DataFrame({"left": [], "right": []})
    return pairs.iloc[np.argsort(left.index.get_indexer(pairs.left), kind="stable")]

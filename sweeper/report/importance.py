"""How much each searched parameter matters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from sweeper.report.axes import Axis
from sweeper.report.evidence import Point
from sweeper.report.inference import ranks
from sweeper.report.samples import sign
from sweeper.study.search_block import Dimension, Objective

FEWEST_POINTS = 8
MOST_POINTS = 2000
TREES = 64
LEAST_EXPLAINED = 0.2


@dataclass(frozen=True)
class Importance:
    shares: dict[str, float]
    """By key; they sum to 1, or are all 0."""
    explained: float
    """R² on points that the trees did not see. Near 0, the shares mean nothing."""
    points: int

    @property
    def credible(self) -> bool:
        return self.explained >= LEAST_EXPLAINED and any(self.shares.values())


def importance(
    points: Sequence[Point], space: dict[str, Dimension], objective: Objective
) -> Importance | None:
    """Permutation importance (Breiman, 2001) on out-of-bag points, for the points' ranks.

    Ranks let pruned and diverged points count: where training fails is often what matters
    most. None if too few points have ended or all rank alike.
    """
    bad = {"pruned", "diverged"}
    ended = [
        point
        for point in points
        if (sample := point.repeats.sample(objective.name)).complete or bad & sample.lost.keys()
    ]
    ended = ended[:: 1 + len(ended) // MOST_POINTS]
    standings = [_standing(point, objective) for point in ended]
    places = {standing: place for place, standing in enumerate(sorted(set(standings)))}
    ranked = ranks([places[standing] for standing in standings])
    if len(ended) < FEWEST_POINTS or np.ptp(ranked) == 0:
        return None
    features = np.column_stack([_feature(ended, key) for key in space])
    forest = RandomForestRegressor(TREES, oob_score=True, random_state=0).fit(features, ranked)
    random = np.random.default_rng(0)
    # The first error is with the features as they are, each other with one of them shuffled.
    errors = np.zeros(len(space) + 1)
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(len(ended)), seen)
        if not len(unseen):
            continue
        versions = np.repeat(features[None, unseen], len(space) + 1, axis=0)
        for column in range(len(space)):
            versions[column + 1, :, column] = random.choice(features[:, column], len(unseen))
        predicted = tree.predict(versions.reshape(-1, len(space))).reshape(len(space) + 1, -1)
        errors += ((predicted - ranked[unseen]) ** 2).mean(axis=1)
    gains = (errors[1:] - errors[0]).clip(min=0)
    shares = gains / (gains.sum() or 1)
    return Importance(dict(zip(space, shares.tolist(), strict=True)), forest.oob_score_, len(ended))


def _standing(point: Point, objective: Objective) -> tuple[float, float]:
    """Finished points are above pruned ones, which go by how far they got and how well."""
    if point.repeats.sample(objective.name).complete:
        return math.inf, point.repeats.merit(objective)
    run = point.repeats.runs[0]
    curve = run.record.curve if run.record and run.status == "pruned" else []
    values = [step[objective.name] for step in curve if objective.name in step]
    usable = values and math.isfinite(values[-1])
    return (len(values), sign(objective.mode) * values[-1]) if usable else (0, 0)


def _feature(points: Sequence[Point], key: str) -> list[int]:
    """Trees need only an order. A dimension that was not drawn comes before every value."""
    axis = Axis(key, key, [point.cell.drawn[key] for point in points if key in point.cell.drawn])
    drawn = (point.cell.drawn for point in points)
    return [1 + (axis.position(each[key]) or 0) if key in each else 0 for each in drawn]

"""A candidate is one point of a search, with its runs and what is known of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from sweeper.planning.run import Run
from sweeper.search.pruning import Pruning, is_usable
from sweeper.search.ranking import top_points
from sweeper.search.space import Point
from sweeper.store.record import Record
from sweeper.store.view import MetricView
from sweeper.study.schema import Study
from sweeper.study.search_block import Confirm


@dataclass(eq=False)
class Candidate:
    drawn: Point
    runs: list[Run]
    number: int = 0
    trial: Any = None
    pruning: Pruning | None = None
    earlier: tuple[Point, ...] = ()
    """In a population, its earlier generations trained with these points."""
    judged: bool = False
    pruned_after: int | None = None
    records: list[Record] | None = None
    """They are set once all of its runs have ended."""
    told: list[Record] = field(default_factory=list)
    """The sampler and later pruning know these. A retry that ends later does not change them."""
    confirmation: list[Run] = field(default_factory=list)
    length: int | None = None
    """Its first seed reported the objective this many times."""

    @property
    def wanted(self) -> list[Run]:
        """A point is pruned on its first seed, and then its other seeds are not run."""
        return self.runs[:1] if self.pruned_after else self.runs


def objective_values(study: Study, records: Sequence[Record] | None) -> list[float] | None:
    """Returns each objective's mean, if every seed finished with a finite value."""
    if not records or not all(record.status == "done" for record in records):
        return None
    results = [record.seen_through(MetricView.of(study)).metrics for record in records]
    columns = [[own.get(o.name, math.nan) for own in results] for o in study.objectives]
    return list(map(fmean, columns)) if all(is_usable(tuple(c)) for c in columns) else None


def confirm(study: Study, candidates: Sequence[Candidate], settings: Confirm) -> list[Run]:
    """Gives the best candidates runs on fresh seeds, and returns those."""
    values = [objective_values(study, candidate.records) for candidate in candidates]
    first, runs = max(study.seeds) + 1, []
    for number in top_points(values, study.objectives, settings.top, study.metric.objective):
        candidate, seeds = candidates[number], range(first, first + settings.seeds)
        candidate.confirmation = [replace(candidate.runs[0], seed=seed) for seed in seeds]
        runs += candidate.confirmation
    return runs

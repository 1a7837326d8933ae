"""The search inside one variant and grid point.

Draw n knows the results of points 0 to n - `parallel`, never more, so the draws follow from the
study alone: not from the number of workers, from timing, or from being interrupted.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean
from typing import Any

from sweeper.errors import BadInput
from sweeper.planning.ledger import Ledger, Order
from sweeper.planning.planner import Place, Planner
from sweeper.planning.run import Recipe, Run
from sweeper.search.pruning import HISTORY, Pruning, is_usable, series
from sweeper.search.ranking import top_points
from sweeper.search.sampler import Sampler
from sweeper.search.space import Point, Space
from sweeper.search.warm_start import earlier_points
from sweeper.store.content import digest_of
from sweeper.store.plan import Cell
from sweeper.store.record import Record
from sweeper.study.search_block import Search
from sweeper.study.settings import is_within

MOST_FAILURES_IN_A_ROW = 30


@dataclass
class Candidate:
    drawn: Point
    trial: Any
    runs: list[Run]
    pruning: Pruning | None
    judged: bool = False
    pruned_after: int | None = None
    records: list[Record] | None = None
    """Once all of its runs have ended."""
    confirmation: list[Run] = field(default_factory=list)

    @property
    def wanted(self) -> list[Run]:
        """A point is pruned on its first seed, and then its other seeds are not run."""
        return self.runs[:1] if self.pruned_after else self.runs


class CellSearch:
    def __init__(
        self, planner: Planner, ledger: Ledger, search: Search, place: Place, title: str
    ) -> None:
        self.planner, self.ledger, self.search, self.place = planner, ledger, search, place
        self.objectives = planner.study.objectives
        self._resolved: dict[str, Recipe] = {}
        """The points that the draw under way has tried."""
        self.space, recipes = self._applicable_space()
        self.point = planner.applicable_point(place, recipes[0])
        example = recipes[0]
        self.candidates: list[Candidate] = []
        self.sampler = Sampler(search, self.space, self.objectives)
        self._told, self._seconds, self._drawing, self._confirmed = 0, 0.0, True, False
        self._digests: set[str] = set()
        self._ordered: set[str] = set()
        self._open: dict[str, Candidate] = {}
        """By the id of each of its runs, every point that has not ended."""
        self._saved = self._failures_in_a_row = 0

        fixed = {k: v for k, v in example.settings.items() if k not in search.space}
        rules = search.model_dump(include={"sampler", "pruner", "seed", "start", "warm_start"})
        goals = [objective.model_dump() for objective in self.objectives]
        given = {key: value for key, value in fixed.items() if key in place.settings}
        data = [example.code_digest, example.input_digests]
        self._key = digest_of([title, place.variant, given, rules, goals, data])[:16]
        self._stored = ledger.store.draws(self._key)
        self._kept = [self.space.spelt(point) for point in self._stored if self.space.holds(point)]
        if search.warm_start:
            for point, records in earlier_points(self.space, self._recipe, ledger.history):
                if point not in self._kept:
                    self.sampler.tell(self.sampler.enter(point), self._values(records))

    @property
    def cells(self) -> Iterator[Cell]:
        for number, candidate in enumerate(self.candidates):
            yield Cell(
                variant=self.place.variant,
                point=self.point,
                runs={run.seed: run.id for run in candidate.wanted},
                number=number,
                drawn=candidate.drawn,
                confirmation={run.seed: run.id for run in candidate.confirmation},
            )

    @property
    def undrawn(self) -> int:
        budget = self.search.trials if self.space.dimensions else 1
        points = max((budget or 0) - len(self.candidates), 0) if self._drawing else 0
        top = 0 if self._confirmed else min(self.search.confirm.top, budget or math.inf)
        return points * len(self.planner.study.seeds) + int(top) * self.search.confirm.seeds

    def advance(self, finished: Iterable[str] = ()) -> list[Order]:
        """Draw as far as the results allow, and return the runs not yet asked for."""
        orders: list[Order] = []
        for run_id in finished:
            if candidate := self._open.get(run_id):
                orders += self._orders_of(candidate)
        while self._drawing and self._tell_up_to(len(self.candidates) - self._lag + 1):
            drawn = len(self.candidates)
            self._drawing = self._draw()
            for candidate in self.candidates[drawn:]:
                orders += self._orders_of(candidate)
        if not (self._drawing or self._confirmed or self._open):
            orders += self._confirm()
        return orders

    def save(self) -> None:
        unsaved, self._saved = self.candidates[self._saved :], len(self.candidates)
        if new := [c.drawn for c in unsaved if c.drawn not in self._kept]:
            self._stored += new
            self.ledger.store.write_draws(self._key, self._stored)

    @property
    def _lag(self) -> int:
        search = self.search
        blind = search.sampler in ("random", "qmc") and search.pruner == "none" and not search.time
        return (search.trials or 1) if blind else search.parallel

    def _orders_of(self, candidate: Candidate) -> list[Order]:
        first = candidate.runs[0]
        if candidate.pruning and not candidate.judged:
            if (record := self.ledger.result(first, candidate.pruning)) is None:
                return self._order([first], candidate.pruning)
            # Also of a run that another study finished, so that its presence changes no draw.
            curve = record.curve[:-1] if record.status == "diverged" else record.curve
            candidate.judged, candidate.pruned_after = True, candidate.pruning.cut(curve)
            if candidate.pruned_after:
                self._end(candidate, [record.pruned_after(candidate.pruned_after)])
                return []
        results = [self.ledger.result(run) for run in candidate.runs]
        if all(results):
            self._end(candidate, [record for record in results if record])
        return self._order([run for run in candidate.runs if not self.ledger.result(run)])

    def _end(self, candidate: Candidate, records: list[Record]) -> None:
        candidate.records = records
        for run in candidate.runs:
            del self._open[run.id]

    def _order(self, runs: list[Run], pruning: Pruning | None = None) -> list[Order]:
        new = [run for run in runs if run.id not in self._ordered]
        self._ordered.update(run.id for run in new)
        return [Order((run,), pruning) for run in new]

    def _tell_up_to(self, count: int) -> bool:
        while self._told < count:
            candidate = self.candidates[self._told]
            if not (records := candidate.records or self._earlier_failures(candidate)):
                return False
            if candidate.pruned_after:
                values = series(records[0].curve, self.objectives[0].name)
                self.sampler.tell_pruned(candidate.trial, values)
            else:
                self.sampler.tell(candidate.trial, self._values(records))
            failed = all(record.status == "failed" for record in records)
            self._failures_in_a_row = (self._failures_in_a_row + 1) * failed
            self._seconds += sum(record.seconds for record in records)
            self._told += 1
        return True

    def _earlier_failures(self, candidate: Candidate) -> list[Record]:
        """Draws that are kept were made knowing of these, and need not wait for the retry."""
        if len(self.candidates) >= len(self._kept):
            return []
        records = map(self.ledger.record, candidate.runs)
        return [record for record in records if record and record.status == "failed"]

    def _draw(self) -> bool:
        search, number = self.search, len(self.candidates)
        self._resolved.clear()
        kept = next(filter(self._is_new, islice(self._kept, number, None)), None)
        # Failures take next to no time, so alone they would never use up a budget of it.
        hopeless = not search.trials and self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW
        out_of_time = hopeless or (search.time and self._seconds >= search.time)
        if number >= (search.trials or math.inf) or (out_of_time and kept is None):
            return False
        if (found := self.sampler.ask(self._is_new, kept)) is None:
            return False
        point, trial = found
        recipe = self._recipe(point)
        self._digests.add(recipe.digest)
        runs = [Run(recipe, seed) for seed in self.planner.study.seeds]
        self.candidates.append(Candidate(point, trial, runs, self._pruning()))
        self._open |= {run.id: self.candidates[-1] for run in runs}
        return bool(self.space.dimensions)

    def _pruning(self) -> Pruning | None:
        if self.search.pruner == "none":
            return None
        objective = self.objectives[0]
        records = [c.records[0] for c in self.candidates[: self._told] if c.records]

        def curves(status: str) -> tuple[tuple[float, ...], ...]:
            found = (series(r.curve, objective.name) for r in records if r.status == status)
            return tuple(filter(is_usable, found))[-HISTORY // 2 :]

        return Pruning(self.search.pruner, objective, curves("done"), curves("pruned"))

    def _confirm(self) -> list[Order]:
        self._confirmed = True
        values = [self._values(candidate.records or []) for candidate in self.candidates]
        first = max(self.planner.study.seeds) + 1
        runs = []
        metric = self.planner.study.metric
        for number in top_points(values, self.objectives, self.search.confirm.top, metric):
            candidate = self.candidates[number]
            seeds = range(first, first + self.search.confirm.seeds)
            candidate.confirmation = [Run(candidate.runs[0].recipe, seed) for seed in seeds]
            runs += candidate.confirmation
        return self._order([run for run in runs if not self.ledger.result(run)])

    def _values(self, records: list[Record]) -> list[float] | None:
        """The mean over seeds of each objective, if every seed finished with a finite value."""
        if not all(record.status == "done" for record in records):
            return None
        columns = [[r.metrics.get(o.name, math.nan) for r in records] for o in self.objectives]
        return list(map(fmean, columns)) if all(is_usable(tuple(c)) for c in columns) else None

    def _is_new(self, point: Point) -> bool:
        """A point that the trainer's config refuses, for a rule across keys, is drawn again."""
        try:
            return self._recipe(point).digest not in self._digests
        except BadInput:
            return False

    def _recipe(self, point: Point) -> Recipe:
        if (key := repr(point)) not in self._resolved:
            place = self.place.with_settings(point, "search.space")
            self._resolved[key] = self.planner.recipe(place)
        return self._resolved[key]

    def _applicable_space(self) -> tuple[Space, list[Recipe]]:
        """Checks every choice and both ends of every range, and drops dead dimensions."""
        own = self.planner.study.all_variants.get(self.place.variant or "", {})
        free = {k: d for k, d in self.search.space.items() if not any(is_within(k, o) for o in own)}
        recipes = [self._recipe(point) for point in Space(free, self.place.settings).extremes()]
        live = {key for recipe in recipes for key in recipe.swept}
        dimensions = {k: d for k, d in free.items() if any(is_within(key, k) for key in live)}
        return Space(dimensions, self.place.settings), recipes

"""This runs the search of one variant and grid point, and turns its points into runs.

Sample n knows the results of points 0 to n - `parallel`, never more, so the samples follow from the
study alone: not from the number of workers, from timing, or from being interrupted.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice

from sweeper.planning.cache import RunCache
from sweeper.planning.candidate import Candidate, confirm, objective_values
from sweeper.planning.cell_space import CellSpace
from sweeper.planning.groups import Grouping
from sweeper.planning.run import Group, Run
from sweeper.planning.warm_start import earlier_points
from sweeper.search.pruning import HISTORY, Pruning, Series, is_usable
from sweeper.search.sampler import Sampler
from sweeper.search.space import Point
from sweeper.store.content import digest_of
from sweeper.store.plan import SampledPoints
from sweeper.store.record import Record
from sweeper.store.view import MetricView

MOST_FAILURES_IN_A_ROW = 30


class CellSearch:
    def __init__(
        self, configs: CellSpace, cache: RunCache, title: str, device: Callable[[], str]
    ) -> None:
        self.configs, self.cache, self.space = configs, cache, configs.space
        self.study, search, cell = configs.planner.study, configs.search, configs.cell
        self.search, self.objectives, self.view = (
            search,
            self.study.objectives,
            MetricView.of(self.study),
        )
        self._grouping = Grouping(self.study, configs.planner.description.varying, device)
        self.candidates: list[Candidate] = []
        self.sampler = Sampler(search, self.space, self.objectives)
        self._told, self._seconds, self._drawing, self._confirmed = 0, 0.0, True, False
        self._digests: set[str] = set()
        self._requested: set[str] = set()
        self._open: dict[str, Candidate] = {}
        """This maps the key of each run to its point, until the point has ended."""
        self._recent_series: dict[str, Series] = {}
        self._saved = self._failures_in_a_row = 0

        fixed = {k: v for k, v in configs.example.settings.items() if k not in search.space}
        rules = search.model_dump(include={"sampler", "pruner", "seed", "start", "warm_start"})
        goals = [objective.model_dump() for objective in self.objectives]
        goals += [{"view": repr(self.view)}] if self.view else []
        given = {key: value for key, value in fixed.items() if key in cell.settings}
        data = [configs.example.program, configs.example.input_digests]
        self._key = digest_of([title, cell.variant, given, rules, goals, data])[:16]
        stored = cache.store.points(self._key)
        # Points that were chosen by results on other code or data are chosen again.
        is_current = all(cache.changes(manifest) == [] for manifest in stored.manifests)
        self._stored = stored.points if is_current else []
        self._manifests = set(stored.manifests if is_current else ())
        self._kept = [
            self.space.normalised(point) for point in self._stored if self.space.holds(point)
        ]
        if search.warm_start:
            for point, records in earlier_points(self.space, configs.config, cache):
                if point not in self._kept:
                    self.sampler.tell(
                        self.sampler.enter(point), objective_values(self.study, records)
                    )

    @property
    def runs(self) -> list[Run]:
        return [run for c in self.candidates for run in (*c.wanted, *c.confirmation)]

    @property
    def undrawn(self) -> int:
        budget = self.search.trials if self.space.dimensions else 1
        points = max((budget or 0) - len(self.candidates), 0) if self._drawing else 0
        top = 0 if self._confirmed else min(self.search.confirm.top, budget or math.inf)
        return points * len(self.study.seeds) + int(top) * self.search.confirm.seeds

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        """Samples as far as the results allow, and returns the runs not yet requested."""
        groups: list[Group] = []
        for key in finished:
            if candidate := self._open.get(key):
                groups += self._missing_of(candidate)
        while self._drawing and self._tell_up_to(len(self.candidates) - self._lag + 1):
            drawn = len(self.candidates)
            self._drawing = self._draw()
            for candidate in self.candidates[drawn:]:
                groups += self._missing_of(candidate)
            if not self._drawing and self._points_a_group > 1 and self.candidates:
                groups += self._groups_around(self.candidates[-1])
        if not (self._drawing or self._confirmed or self._open):
            self._confirmed = True
            runs = confirm(self.study, self.candidates, self.search.confirm)
            groups += self._request(self._grouping.groups(runs, len(runs)))
        return groups

    def save(self) -> None:
        unsaved, self._saved = self.candidates[self._saved :], len(self.candidates)
        if new := [c.drawn for c in unsaved if c.drawn not in self._kept]:
            self._stored += new
            draws = SampledPoints(points=self._stored, manifests=sorted(self._manifests))
            self.cache.store.write_points(self._key, draws)

    @property
    def _lag(self) -> int:
        search = self.search
        ignores_results = (
            search.sampler in ("random", "qmc") and search.pruner == "none" and not search.time
        )
        return (search.trials or 1) if ignores_results else search.parallel

    def _missing_of(self, candidate: Candidate) -> list[Group]:
        first = candidate.runs[0]
        if candidate.pruning and not candidate.judged:
            if (record := self.cache.result(first, candidate.pruning)) is None:
                return self._request([[first]], candidate.pruning)
            # Also of a run that another study finished, so that its presence changes no draw.
            candidate.judged, candidate.pruned_after = True, _cut(candidate.pruning, record)
            if candidate.pruned_after:
                self._end(candidate, [record.pruned_after(candidate.pruned_after)])
                return []
        results = [self.cache.result(run) for run in candidate.runs]
        if all(results):
            self._end(candidate, [record for record in results if record])
        return self._groups_around(candidate)

    def _groups_around(self, candidate: Candidate) -> list[Group]:
        """Groups follow from the points' numbers, and not from which were sampled at once."""
        start = candidate.number - candidate.number % self._points_a_group
        together = self.candidates[start : start + self._points_a_group]
        if self._drawing and len(together) < self._points_a_group:
            return []
        runs = [run for each in together for run in each.runs]
        alone = [[runs.pop(0)]] if candidate.pruning else []
        return self._request([*alone, *self._grouping.groups(runs, self._runs_at_once)])

    @property
    def _runs_at_once(self) -> int:
        return self._lag * len(self.study.seeds)

    @cached_property
    def _points_a_group(self) -> int:
        """A pruner judges a point alone. More than `_lag` points would wait for each other."""
        if self.search.pruner != "none" or not self._grouping.may_vary(self.space.dimensions):
            return 1
        size = self._grouping.size(self.configs.example, self._runs_at_once)
        return max(1, min(self._lag, size // len(self.study.seeds)))

    def _end(self, candidate: Candidate, records: list[Record]) -> None:
        candidate.records = records
        self._manifests |= {record.manifest for record in records if record.status != "failed"}
        for run in candidate.runs:
            del self._open[run.key]

    def _request(self, groups: Iterable[list[Run]], pruning: Pruning | None = None) -> list[Group]:
        def is_wanted(run: Run) -> bool:
            return not (run.key in self._requested or self.cache.result(run, pruning))

        new = [tuple(replace(r, pruning=pruning) for r in own if is_wanted(r)) for own in groups]
        self._requested.update(run.key for group in new for run in group)
        return list(filter(None, new))

    def _tell_up_to(self, count: int) -> bool:
        while self._told < count:
            candidate = self.candidates[self._told]
            if not (records := candidate.records or self._earlier_failures(candidate)):
                return False
            candidate.told = records
            if records[0].status == "pruned":
                self.sampler.tell_pruned(candidate.trial, self._series(records[0]).values)
            else:
                self.sampler.tell(candidate.trial, objective_values(self.study, records))
            failed = all(record.status == "failed" for record in records)
            self._failures_in_a_row = (self._failures_in_a_row + 1) * failed
            self._seconds += sum(record.seconds for record in records)
            self._told += 1
        return True

    def _earlier_failures(self, candidate: Candidate) -> list[Record]:
        """Stored points were sampled knowing of these, and need not wait for the retry."""
        if len(self.candidates) >= len(self._kept):
            return []
        records = [record for record in map(self.cache.record, candidate.runs) if record]
        if not any(record.status == "failed" for record in records):
            return []
        if candidate.pruning and (reports := _cut(candidate.pruning, records[0])):
            return [records[0].pruned_after(reports)]
        return records

    def _draw(self) -> bool:
        search, number = self.search, len(self.candidates)
        self.configs.resolved.clear()
        kept = next(filter(self._is_new, islice(self._kept, number, None)), None)
        # Failures take next to no time, so alone they would never use up a budget of it.
        always_fails = not search.trials and self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW
        out_of_time = always_fails or (search.time and self._seconds >= search.time)
        if number >= (search.trials or math.inf) or (out_of_time and kept is None):
            return False
        if (found := self.sampler.ask(self._is_new, kept)) is None:
            return False
        point, trial = found
        config = self.configs.config(point)
        self._digests.add(config.digest)
        runs = [Run(config, seed) for seed in self.study.seeds]
        self.candidates.append(Candidate(point, runs, number, trial, self._pruning(point)))
        self._open |= {run.key: self.candidates[-1] for run in runs}
        return bool(self.space.dimensions)

    def _pruning(self, point: Point) -> Pruning | None:
        if self.search.pruner == "none" or not (self.view.step or self._reports_alike(point)):
            return None
        objective = self.objectives[0]
        records = [candidate.told[0] for candidate in self.candidates[: self._told]]

        def curves(status: str) -> tuple[Series, ...]:
            latest = (self._series(r) for r in reversed(records) if r.status == status)
            return tuple(islice((s for s in latest if is_usable(s.values)), HISTORY // 2))[::-1]

        return Pruning(self.search.pruner, objective, self.view, curves("done"), curves("pruned"))

    def _reports_alike(self, point: Point) -> bool:
        """Without `step`, reports measure progress only if this point will make as many as others.

        The evidence is that finished runs made equally many with its values, or on both sides.
        """
        done = [c for c in self.candidates[: self._told] if c.told[0].status == "done"]
        for candidate in done:
            if candidate.length is None:
                candidate.length = len(self._series(candidate.told[0]).steps)
        if len({candidate.length for candidate in done}) != 1:
            return False
        for key, value in point.items():
            seen, dimension = [c.drawn[key] for c in done if key in c.drawn], self.search.space[key]
            if value in seen:
                continue
            if dimension.choices or len(set(seen)) < 2:
                return False
            if dimension.is_integer and not min(seen) < value < max(seen):
                return False
        return True

    def _series(self, record: Record) -> Series:
        """Caches a curve, which every new point would otherwise read from disk."""
        if record.run_id not in self._recent_series:
            if len(self._recent_series) > 2 * HISTORY:
                self._recent_series.clear()
            name = self.objectives[0].name
            self._recent_series[record.run_id] = Series(name, self.view, record.raw_curve)
        return self._recent_series[record.run_id]

    def _is_new(self, point: Point) -> bool:
        return self.configs.is_new(point, self._digests)


def _cut(pruning: Pruning, record: Record) -> int | None:
    return pruning.cut(record.raw_curve[: -1 if record.status == "diverged" else None])

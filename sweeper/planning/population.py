"""This runs population-based training in one variant and grid point.

A generation starts when the last has ended, so the order in which runs end decides nothing. Each
member's generation is a run of its own, whose key covers the configs that led to it.
"""

from collections.abc import Iterable
from dataclasses import replace
from random import Random

from sweeper.planning.cache import RunCache
from sweeper.planning.candidate import Candidate, confirm, objective_values
from sweeper.planning.cell_space import CellSpace
from sweeper.planning.run import Group, Run
from sweeper.search.exploration import explore
from sweeper.search.sampler import Sampler
from sweeper.search.space import Point
from sweeper.study.search_block import Pbt

TRIES = 100


class Population:
    def __init__(self, configs: CellSpace, cache: RunCache, settings: Pbt) -> None:
        self.configs, self.cache, self.settings = configs, cache, settings
        self.study, self.search = configs.planner.study, configs.search
        self._replaced: list[Candidate] = []
        self._members = self._first_generation()
        self.runs = [run for member in self._members for run in member.runs]
        """These are the runs of every generation so far."""
        self._generation, self._requested, self._has_ended = 1, 0, False
        self._awaited: set[str] = set()

    @property
    def candidates(self) -> list[Candidate]:
        """Lists the schedules that were given up, and then those of the latest generation."""
        return [*self._replaced, *self._members]

    @property
    def undrawn(self) -> int:
        members, top = len(self._members), self.search.confirm
        later = (self.settings.generations - self._generation) * members * len(self.study.seeds)
        return 0 if self._has_ended else later + min(top.top, members) * top.seeds

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        self._awaited.difference_update(finished)
        while not self._awaited:
            new, self._requested = self.runs[self._requested :], len(self.runs)
            if missing := {run.key: run for run in new if not self.cache.result(run)}:
                self._awaited.update(missing)
                return [(run,) for run in missing.values()]
            if self._has_ended:
                break
            self._end_generation()
        return []

    def save(self) -> None:
        """Saves nothing, since the records and the seed decide every generation."""

    def _first_generation(self) -> list[Candidate]:
        configs, members, digests = self.configs, list[Candidate](), set[str]()
        sampler = Sampler(self.search, configs.space, self.study.objectives)
        while len(members) < (self.search.trials or 0) and (
            found := sampler.ask(lambda point: configs.is_new(point, digests), None)
        ):
            config, generations = configs.config(found[0]), self.settings.generations
            digests.add(config.digest)
            runs = [Run(config, seed, generations=generations) for seed in self.study.seeds]
            members.append(Candidate(found[0], runs))
        return members

    def _end_generation(self) -> None:
        merits = {}
        for member in self._members:
            member.records = [own for own in map(self.cache.result, member.runs) if own]
            if values := objective_values(self.study, member.records):
                merits[member] = self.study.objectives[0].sign * values[0]
        if self._generation == self.settings.generations or not merits:
            self.runs += confirm(self.study, self._members, self.search.confirm)
            self._has_ended = True
            return
        ranked = sorted(merits, key=merits.__getitem__, reverse=True)
        share = max(1, int(self.settings.quantile * len(self._members)))
        self._breed(set(ranked[: max(1, len(self._members) - share)]), ranked[:share])

    def _breed(self, survivors: set[Candidate], best: list[Candidate]) -> None:
        """Each member that is given up makes way for a perturbed copy of one of the best."""
        random = Random(f"{self.search.seed}/{self._generation}")
        self.configs.resolved.clear()
        taken = {parent: {parent.runs[0].resolved.digest} for parent in best}
        members = []
        for member in self._members:
            if member in survivors:
                members.append(self._child(member, member.drawn))
                continue
            self._replaced.append(member)
            parent = random.choice(best)
            tried = (explore(self.configs.space, parent.drawn, random) for _ in range(TRIES))
            if point := next((p for p in tried if self.configs.is_new(p, taken[parent])), None):
                taken[parent].add(self.configs.config(point).digest)
                members.append(self._child(parent, point))
        self._members, self._generation = members, self._generation + 1
        self.runs += [run for member in members for run in member.runs]

    def _child(self, parent: Candidate, point: Point) -> Candidate:
        first = parent.runs[0]
        config = first.resolved if point is parent.drawn else self.configs.config(point)
        earlier = (*first.earlier, first.resolved)
        runs = [replace(run, resolved=config, earlier=earlier) for run in parent.runs]
        return Candidate(point, runs, earlier=(*parent.earlier, parent.drawn))

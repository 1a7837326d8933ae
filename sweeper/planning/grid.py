"""A grid is a study without a search: a run for each cell and seed."""

from collections.abc import Callable, Iterable
from itertools import chain, zip_longest
from typing import Any

from sweeper.planning.cache import RunCache
from sweeper.planning.groups import Grouping
from sweeper.planning.planner import Planner
from sweeper.planning.run import Group, ResolvedConfig, Run
from sweeper.store.plan import Cell


class Grid:
    def __init__(self, planner: Planner, cache: RunCache, device: Callable[[], str]) -> None:
        self.planner, self.cache = planner, cache
        self._grouping = Grouping(planner.study, planner.description.varying, device)
        self.pruned: dict[str, int] = {}
        self.undrawn = 0
        self._cells: list[tuple[str | None, dict[str, Any], ResolvedConfig, list[Run]]] = []
        seen = set()
        for cell in planner.cells():
            resolved = planner.config_at(cell)
            point = planner.applicable_point(cell, resolved)
            if (name := (cell.variant, repr(point))) not in seen:
                seen.add(name)
                self._cells.append((cell.variant, point, resolved, []))
        self.runs: dict[str, Run] = {}
        self._unrequested: list[Run] = []
        self.add_seeds(range(len(self._cells)))

    def add_seeds(self, cells: Iterable[int]) -> None:
        """Takes each of these cells to the study's next number of seeds."""
        study, added = self.planner.study, []
        for _, _, resolved, runs in map(self._cells.__getitem__, cells):
            end = next(look for look in study.looks if look > len(runs))
            added.append([Run(resolved, seed) for seed in study.seeds[len(runs) : end]])
            runs += added[-1]
        # Seed by seed, so that a study stopped half-way still shows every cell.
        for run in filter(None, chain(*zip_longest(*added))):
            # As in reports, the first cell names a shared run.
            if self.runs.setdefault(run.key, run) is run:
                self._unrequested.append(run)

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell(variant=variant, point=point, runs={r.seed: self.cache.id_of(r) for r in runs})
            for variant, point, _, runs in self._cells
        ]

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        """Returns the missing runs that it has not yet requested."""
        runs, self._unrequested = self._unrequested, []
        groups = self._grouping.groups(runs, len(runs))
        # Without its diverged runs a group loses its checkpoint, but they may be why it failed.
        missing = ([run for run in group if not self.cache.result(run)] for group in groups)
        return [tuple(group) for group in missing if group]

    def save(self) -> None:
        """Saves nothing, since the study file says all about a grid."""

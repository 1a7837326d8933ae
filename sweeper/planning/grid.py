"""A grid is a study without a search, so every run is known from the start."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from sweeper.planning.cache import RunCache
from sweeper.planning.groups import grouped
from sweeper.planning.planner import Planner
from sweeper.planning.run import Group, Run
from sweeper.store.plan import Cell


class Grid:
    def __init__(self, planner: Planner, cache: RunCache, device: Callable[[], str]) -> None:
        self.planner, self.cache, self.device = planner, cache, device
        self.pruned: dict[str, int] = {}
        self.undrawn = 0
        self._cells: dict[tuple[str | None, str], tuple[dict[str, Any], list[Run]]] = {}
        for cell in planner.cells():
            resolved = planner.config_at(cell)
            point = planner.applicable_point(cell, resolved)
            runs = [Run(resolved, seed) for seed in planner.study.seeds]
            self._cells.setdefault((cell.variant, repr(point)), (point, runs))
        # Seed by seed, so that a study stopped half-way still shows every cell.
        self.runs: dict[str, Run] = {}
        for run in chain(*zip(*(runs for _, runs in self._cells.values()), strict=True)):
            self.runs.setdefault(run.key, run)  # as in reports, the first cell names a shared run
        self._requested = False

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell(variant=variant, point=point, runs={r.seed: self.cache.id_of(r) for r in runs})
            for (variant, _), (point, runs) in self._cells.items()
        ]

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        """Returns the missing runs that it has not yet requested."""
        if self._requested:
            return []
        self._requested = True
        study, varying = self.planner.study, self.planner.description.varying
        groups = grouped(list(self.runs.values()), study, varying, self.device)
        # Without its diverged runs a group loses its checkpoint, but they may be why it failed.
        missing = ([run for run in group if not self.cache.result(run)] for group in groups)
        return [tuple(group) for group in missing if group]

    def save(self) -> None:
        """Saves nothing, since the study file says all about a grid."""

"""A study without a search: every run is known from the start."""

from collections.abc import Callable, Iterable
from itertools import chain

from sweeper.planning.groups import grouped
from sweeper.planning.ledger import Ledger, Order
from sweeper.planning.planner import Planner
from sweeper.planning.run import Run
from sweeper.store.plan import Cell


class Grid:
    def __init__(self, planner: Planner, ledger: Ledger, device: Callable[[], str]) -> None:
        self.planner, self.ledger, self.device = planner, ledger, device
        self.cells: list[Cell] = []
        self.pruned: dict[str, int] = {}
        self.undrawn = 0
        seeds, by_cell = planner.study.seeds, {}
        for place in planner.places():
            recipe = planner.recipe(place)
            point = planner.applicable_point(place, recipe)
            if (key := (place.variant, repr(point))) not in by_cell:
                by_cell[key] = runs = [Run(recipe, seed) for seed in seeds]
                ids = {run.seed: run.id for run in runs}
                self.cells.append(Cell(variant=place.variant, point=point, runs=ids))
        # Seed by seed, so that a study stopped half-way still shows every cell.
        self.runs: dict[str, Run] = {}
        for run in chain(*zip(*by_cell.values(), strict=True)):
            self.runs.setdefault(run.id, run)  # as in reports, the first cell names a shared run
        self._ordered = False

    def advance(self, finished: Iterable[str] = ()) -> list[Order]:
        if self._ordered:
            return []
        self._ordered = True
        study, fusing = self.planner.study, self.planner.trainer.fusing
        groups = grouped(list(self.runs.values()), study, fusing, self.device)
        # Without its diverged runs a group loses its checkpoint, but they may be why it failed.
        missing = ([run for run in group if not self.ledger.result(run)] for group in groups)
        return [Order(tuple(group)) for group in missing if group]

    def save(self) -> None:
        """A grid decides nothing."""

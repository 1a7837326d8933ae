"""With a range of seeds, a grid runs in rounds, each of which adds seeds where they are needed."""

from collections.abc import Callable, Iterable

from sweeper.planning.cache import RunCache
from sweeper.planning.grid import Grid
from sweeper.planning.planner import Planner
from sweeper.planning.run import Group


class SeedRounds(Grid):
    """A round starts when the last has ended, so the order in which runs end decides nothing."""

    def __init__(
        self,
        planner: Planner,
        cache: RunCache,
        device: Callable[[], str],
        open_cells: Callable[[], Iterable[int]],
    ) -> None:
        super().__init__(planner, cache, device)
        self._open_cells, self._awaited = open_cells, set[str]()

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        self._awaited.difference_update(finished)
        if self._awaited:
            return []
        while not (groups := super().advance()) and (cells := sorted(self._open_cells())):
            self.add_seeds(cells)
        self._awaited.update(run.key for group in groups for run in group)
        return groups

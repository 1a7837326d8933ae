"""A study with a `search` block has one search in each variant and grid point, on equal budgets."""

from collections.abc import Callable, Sequence

from sweeper.planning.cache import RunCache
from sweeper.planning.cell_search import CellSearch
from sweeper.planning.cell_space import CellSpace
from sweeper.planning.planner import Planner
from sweeper.planning.population import Population
from sweeper.planning.run import Group, Run
from sweeper.store.plan import Cell
from sweeper.study.search_block import Search


class Searches:
    def __init__(
        self,
        planner: Planner,
        cache: RunCache,
        search: Search,
        title: str,
        device: Callable[[], str],
    ) -> None:
        each = (CellSpace(planner, search, cell) for cell in planner.cells())
        self.searches = [
            Population(own, cache, search.pbt)
            if search.pbt
            else CellSearch(own, cache, title, device)
            for own in {(own.cell.variant, repr(own.point)): own for own in each}.values()
        ]
        self._cache = cache
        self._waiting_for: dict[str, list[CellSearch | Population]] = {}

    def advance(self, finished: Sequence[str] = ()) -> list[Group]:
        concerned = [search for key in finished for search in self._waiting_for.get(key, [])]
        groups = []
        for search in dict.fromkeys(concerned or self.searches):
            for group in search.advance(finished):
                for run in group:
                    self._waiting_for.setdefault(run.key, []).append(search)
                groups.append(group)
        return groups

    def save(self) -> None:
        for search in self.searches:
            search.save()

    @property
    def cells(self) -> list[Cell]:
        def ids(runs: list[Run]) -> dict[int, str]:
            return {run.seed: self._cache.id_of(run) for run in runs}

        return [
            Cell(
                variant=search.configs.cell.variant,
                point=search.configs.point,
                runs=ids(candidate.wanted),
                number=number,
                drawn=candidate.drawn,
                earlier=list(candidate.earlier),
                confirmation=ids(candidate.confirmation),
            )
            for search in self.searches
            for number, candidate in enumerate(search.candidates)
        ]

    @property
    def runs(self) -> dict[str, Run]:
        return {run.key: run for search in self.searches for run in search.runs}

    @property
    def pruned(self) -> dict[str, int]:
        candidates = [candidate for search in self.searches for candidate in search.candidates]
        # Two variants may sample the same config; a run that either needs whole is not pruned.
        whole = {
            self._cache.id_of(c.runs[0]) for c in candidates if not c.pruned_after and c.records
        }
        cut = {self._cache.id_of(c.runs[0]): c.pruned_after for c in candidates if c.pruned_after}
        return {run_id: reports for run_id, reports in cut.items() if run_id not in whole}

    @property
    def undrawn(self) -> int:
        return sum(search.undrawn for search in self.searches)

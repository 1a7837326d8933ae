"""A study with a `search` block has one search in each variant and grid point, on equal budgets."""

from collections.abc import Sequence

from sweeper.planning.cache import RunCache
from sweeper.planning.cell_search import CellSearch
from sweeper.planning.planner import Planner
from sweeper.planning.run import Group, Run
from sweeper.store.plan import Cell
from sweeper.study.search_block import Search


class Searches:
    def __init__(self, planner: Planner, cache: RunCache, search: Search, title: str) -> None:
        each = (CellSearch(planner, cache, search, cell, title) for cell in planner.cells())
        self.searches = list({(s.cell.variant, repr(s.point)): s for s in each}.values())
        self._cache = cache
        self._waiting_for: dict[str, list[CellSearch]] = {}

    def advance(self, finished: Sequence[str] = ()) -> list[Group]:
        concerned = [search for key in finished for search in self._waiting_for.get(key, [])]
        groups = []
        for search in dict.fromkeys(concerned or self.searches):
            for group in search.advance(finished):
                self._waiting_for.setdefault(group[0].key, []).append(search)
                groups.append(group)
        return groups

    def save(self) -> None:
        for search in self.searches:
            search.save()

    @property
    def cells(self) -> list[Cell]:
        return [cell for search in self.searches for cell in search.cells]

    @property
    def runs(self) -> dict[str, Run]:
        candidates = (candidate for search in self.searches for candidate in search.candidates)
        return {run.key: run for c in candidates for run in (*c.wanted, *c.confirmation)}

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

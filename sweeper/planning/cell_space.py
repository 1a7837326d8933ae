"""This applies a search's space to one variant and grid point, and turns points into configs."""

from collections.abc import Iterable

from sweeper.errors import BadInput
from sweeper.planning.planner import BadCombination, CellSettings, Planner
from sweeper.planning.run import ResolvedConfig
from sweeper.search.space import Point, Space
from sweeper.study.search_block import Search
from sweeper.study.settings import is_within


class CellSpace:
    def __init__(self, planner: Planner, search: Search, cell: CellSettings) -> None:
        self.planner, self.search, self.cell = planner, search, cell
        self.resolved: dict[str, ResolvedConfig] = {}
        """This caches the configs of the points tried for the current sample."""
        self.space, (self.example, *_) = self._applicable_space()
        self.point = planner.applicable_point(cell, self.example)

    def config(self, point: Point) -> ResolvedConfig:
        if (key := repr(point)) not in self.resolved:
            cell = self.cell.with_settings(point, "search.space")
            self.resolved[key] = self.planner.config_at(cell)
        return self.resolved[key]

    def is_new(self, point: Point, digests: set[str]) -> bool:
        """A point that the trainer's config refuses, for a rule across keys, is sampled again."""
        try:
            return self._is_allowed(point) and self.config(point).digest not in digests
        except BadInput:
            return False

    def _is_allowed(self, point: Point) -> bool:
        return self.planner.allows(self.cell.with_settings(point, "search.space"))

    def _first_valid(self, points: Iterable[Point]) -> ResolvedConfig | BadInput | None:
        problem = None
        for point in filter(self._is_allowed, points):
            try:
                return self.config(point)
            except BadInput as error:
                problem = problem or error
        return problem

    def _applicable_space(self) -> tuple[Space, list[ResolvedConfig]]:
        """Checks every choice and both ends of every range, and drops unused dimensions."""
        own = self.planner.study.all_variants.get(self.cell.variant or "", {})
        free = {k: d for k, d in self.search.space.items() if not any(is_within(k, o) for o in own)}
        configs, problem = [], self.planner.loaded.problem("require", "leaves nothing to search")
        for found in map(self._first_valid, Space(free, self.cell.settings).extremes()):
            if isinstance(found, ResolvedConfig):
                configs.append(found)
            elif found and not isinstance(problem := found, BadCombination):
                raise problem
        if not configs:
            raise problem
        live = {key for config in configs for key in config.swept}
        dimensions = {k: d for k, d in free.items() if any(is_within(key, k) for key in live)}
        return Space(dimensions, self.cell.settings), configs

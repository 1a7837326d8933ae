"""A warm start uses the runs of other studies that lie inside a search's space."""

from collections.abc import Callable, Iterator

from sweeper.planning.cache import RunCache
from sweeper.planning.run import ResolvedConfig, Run
from sweeper.search.space import Point, Space
from sweeper.store.record import FINISHED, Record
from sweeper.study.settings import flatten


def earlier_points(
    space: Space, config_of: Callable[[Point], ResolvedConfig], cache: RunCache
) -> Iterator[tuple[Point, list[Record]]]:
    """Yields only runs with the code, data and other settings of this search."""
    found: dict[str, tuple[Point, list[Record]]] = {}
    for record in cache.history.records:
        point = space.point(flatten(record.config).get)
        if record.status in FINISHED and space.holds(point):
            run = Run(config_of(point), record.seed)
            if run.key == record.key and cache.id_of(run) == record.run_id:
                found.setdefault(run.resolved.digest, (point, []))[1].append(record)
    yield from (found[digest] for digest in sorted(found))

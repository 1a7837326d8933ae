"""This decides which runs train as one batched model."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from sweeper.planning.run import ResolvedConfig, Run
from sweeper.study.schema import Study
from sweeper.study.settings import is_within

FEWEST_CPU_JOBS = 4
"""A group has one core, so a small study is over sooner in small groups."""


@dataclass(frozen=True)
class Grouping:
    """Batched kernels round differently from plain ones, so groups follow from the whole study,
    and not from what is done or from the number of cores: a study resumes in the same groups."""

    study: Study
    varying: frozenset[str] | None
    device: Callable[[], str]

    @cached_property
    def _is_possible(self) -> bool:
        return not (self.varying is None or is_timed(self.study) or self.study.has_setup_per_run)

    def may_vary(self, keys: Iterable[str]) -> bool:
        return all(any(is_within(key, own) for own in self.varying or ()) for key in keys)

    def size(self, config: ResolvedConfig, at_once: int) -> int:
        """`at_once` is the number of runs that could be under way together."""
        if not self._is_possible or config.group_kind is None:
            return 1
        limit = config.group_limits[device := self.device()]
        # A pair takes little longer than one run, so it is worth leaving all but two cores idle.
        on_cpu = max(at_once // FEWEST_CPU_JOBS, min(at_once // 2, 2))
        advised = min(limit, on_cpu) if device == "cpu" else limit
        return self.study.resources.fuse or advised

    def groups(self, runs: Iterable[Run], at_once: int) -> list[list[Run]]:
        """Returns the groups in the order of their first runs."""
        groups: list[list[Run]] = []
        filling: dict[Hashable, list[Run]] = {}
        for run in runs:
            if (size := self.size(run.resolved, at_once)) <= 1:
                groups.append([run])
                continue
            key = run.resolved.digest_without(self.varying or ()), run.resolved.group_kind
            if key not in filling or len(filling[key]) >= size:
                filling[key] = []
                groups.append(filling[key])
            filling[key].append(run)
        return groups


def is_timed(study: Study) -> bool:
    """A run in a group has no time of its own, only a share of the group's."""
    shown = {getattr(entry.settings, "metric", None) for entry in study.report}
    return "seconds" in {study.metric.name, *shown} or study.timeout is not None

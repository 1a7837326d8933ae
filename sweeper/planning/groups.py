"""This decides which runs of a grid train as one batched model."""

from collections.abc import Callable, Hashable, Sequence

from sweeper.planning.run import Run
from sweeper.study.schema import Study

FEWEST_CPU_JOBS = 4
"""A group has one core, so a small study is over sooner in small groups."""


def grouped(
    runs: Sequence[Run], study: Study, varying: frozenset[str] | None, device: Callable[[], str]
) -> list[list[Run]]:
    """Returns the groups in the order of their first runs.

    Batched kernels round differently from plain ones, so groups follow from the whole study, and
    not from what is done or from the number of cores: the same study resumes in the same groups.
    """
    if (
        varying is None
        or is_timed(study)
        or study.config_file
        or "{" in repr([*study.env.values()])
    ):
        return [[run] for run in runs]
    groups: list[list[Run]] = []
    filling: dict[Hashable, list[Run]] = {}
    for run in runs:
        kind = run.resolved.group_kind
        size = study.resources.fuse or _advised_size(run, device(), len(runs))
        if kind is None or size <= 1:
            groups.append([run])
            continue
        key = run.resolved.digest_without(varying), kind
        if key not in filling or len(filling[key]) >= size:
            filling[key] = []
            groups.append(filling[key])
        filling[key].append(run)
    return groups


def _advised_size(run: Run, device: str, runs: int) -> int:
    limit = run.resolved.group_limits[device]
    return min(limit, runs // FEWEST_CPU_JOBS) if device == "cpu" else limit


def is_timed(study: Study) -> bool:
    """A run in a group has no time of its own, only a share of the group's."""
    shown = {getattr(entry.settings, "metric", None) for entry in study.report}
    return "seconds" in {study.metric.name, *shown} or study.timeout is not None

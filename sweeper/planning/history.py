"""The history finds earlier records of missing runs, made on other code, data or patterns."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from sweeper.errors import BadInput
from sweeper.planning.planner import Planner
from sweeper.planning.run import ResolvedConfig, Run, settings_of
from sweeper.store.content import digest_of
from sweeper.store.record import FINISHED, Record
from sweeper.study.settings import flatten


class History:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.store = planner, planner.store

    @cached_property
    def of_project(self) -> list[Record]:
        """Lists the project's records, the latest last."""
        found = self.store.records(self.store.run_ids()).values()
        own = (record for record in found if record.project == self.planner.project_name)
        return sorted(own, key=lambda record: record.finished_at)

    @cached_property
    def records(self) -> list[Record]:
        """Lists the finished runs of this trainer."""
        name = self.planner.study.trainer_name
        earlier = (r for r in self.of_project if r.status in FINISHED or r.status == "pruned")
        return [record for record in earlier if _same(record.trainer, name)]

    def counterparts(self, run: Run) -> list[Record]:
        """Lists the records with the run's seed and settings: on its data first, then latest."""
        resolved, found = run.resolved, []
        for (keys, inputs), records in self._by_settings.items():
            settings = self._as_stored(resolved, inputs)
            if keys <= settings.keys():
                own = {key: settings[key] for key in keys}
                digests = (_digest(own, run.seed, format_) for format_ in (1, 2))
                alike = [r for digest in digests for r in records.get(digest, [])]
                if alike and (
                    keys == settings.keys() or self._are_defaults(resolved, settings.keys() - keys)
                ):
                    found += [
                        r
                        for r in alike
                        if self.has_data_of(r, run) or _names_same_data(r, resolved)
                    ]
        found = [r for r in found if (r.schedule, r.generations) == (run.schedule, run.generations)]
        return sorted(
            found, key=lambda r: (self.has_data_of(r, run), r.finished_at, r.format), reverse=True
        )

    def has_data_of(self, record: Record, run: Run) -> bool:
        """Compares the declared data. A record in format 1 also lists the files that it named."""
        declared = run.resolved.input_digests
        if record.format == 1:
            return all(record.inputs.get(name) == digest for name, digest in declared.items())
        return record.inputs == declared

    def with_command(self, line: list[str], seed: int) -> list[Record]:
        return self._by_command.get((*line, str(seed)), [])

    @cached_property
    def _by_command(self) -> dict[tuple[str, ...], list[Record]]:
        index = defaultdict(list)
        for record in self.of_project:
            index[*record.command, str(record.seed)].append(record)
        return index

    @cached_property
    def _by_settings(self) -> dict[tuple[frozenset[str], frozenset[str]], dict[str, list[Record]]]:
        index: dict[Any, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
        for record in self.records:
            settings = settings_of(record.config, record.inputs)
            shape = frozenset(settings), frozenset(record.inputs)
            index[shape][_digest(settings, record.seed, record.format)].append(record)
        return index

    def _as_stored(self, resolved: ResolvedConfig, inputs: frozenset[str]) -> dict[str, Any]:
        return settings_of(resolved.config, inputs) if inputs else resolved.settings

    def _are_defaults(self, resolved: ResolvedConfig, added: set[str]) -> bool:
        """Tells whether settings that an earlier record lacks could have come with new code."""
        if self.planner.description.is_typed:
            try:
                without = {k: v for k, v in resolved.given.items() if k not in added}
                return self.planner.resolve(without).config == resolved.config
            except BadInput:
                pass
        return not added & resolved.swept


def _digest(settings: dict[str, Any], seed: int, format_: int) -> str:
    """Format 1 has 0.0 where an axis of floats was written with a 0."""
    if format_ == 1:
        settings = {
            k: float(v) if type(v) is int and abs(v) < 2**53 else v for k, v in settings.items()
        }
    return digest_of([settings, seed, format_])


def _names_same_data(record: Record, resolved: ResolvedConfig) -> bool:
    then, now = flatten(record.config), flatten(resolved.config)
    return all(then.get(key) == now.get(key) for key in resolved.input_digests)


def _same(written: str, other: str) -> bool:
    """A trainer's path is written relative to each study file."""
    if ".py:" in written and " " not in written.rpartition(":")[2]:
        return written.rpartition("/")[2] == other.rpartition("/")[2]
    return written == other

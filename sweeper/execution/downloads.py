"""This finds the files that all runs make alike, such as downloads, and shares them.

A file's name is no evidence. It is handed on once runs that between them have every value of every
axis, and two seeds, have made it byte for byte alike.
"""

import filecmp
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from sweeper.execution.job import Download, Launch
from sweeper.planning.run import Run
from sweeper.sandbox.folder import collected_place
from sweeper.store.files import atomic_write, link_or_copy
from sweeper.store.record import Record
from sweeper.store.runs import Store

ANNOUNCED = "downloads.json"

type Value = tuple[str, str]


@dataclass
class Evidence:
    first: Download
    digest: str
    unseen: set[Value]
    seeds: set[int] = field(default_factory=set)


class Downloads:
    def __init__(self, store: Store, launch: Launch, runs: Iterable[Run], is_search: bool) -> None:
        self.store, self.project, self._is_search = store, launch.project, is_search
        self._runs = list(runs)
        self._seeds_needed = min(2, len({run.seed for run in self._runs}))
        self._evidence: dict[str, Evidence | None] = {}
        """An entry is None where two runs have made different things."""
        self._made = lru_cache(maxsize=256)(self._made_by)
        self._has_finished_run = False
        self._scratch = launch.scratch
        self._announced: tuple[Download, ...] = ()

    @property
    def shared(self) -> tuple[Download, ...]:
        known = filter(None, self._evidence.values())
        return tuple(each.first for each in known if self._is_enough(each))

    @property
    def is_undecided(self) -> bool:
        """Until a run has finished there may be a download, so the first runs cover the axes."""
        return not self._is_search and bool(self._unsettled or not self._has_finished_run)

    def announce(self) -> None:
        """Writes the list of shared files, which a worker reads when it starts a queued job."""
        if (shared := self.shared) != self._announced:
            with atomic_write(self._scratch / ANNOUNCED, durable=False) as file:
                file.write(json.dumps(list(map(astuple, shared))).encode())
            self._announced = shared

    def most_informative(self, waiting: list[Run], begun: list[Run]) -> int:
        """Returns the index of the run that covers most axis values that no other has yet."""
        evidence = next(iter(self._unsettled), None)
        unseen = (evidence.unseen if evidence else self._values).difference(*map(_values, begun))
        seeds = (evidence.seeds if evidence else set()) | {run.seed for run in begun}
        gains = [
            len(unseen & _values(run)) + (len(seeds) < 2 and run.seed not in seeds)
            for run in waiting
        ]
        return gains.index(max(gains))

    def learn_from(self, run: Run, record: Record, is_new: bool) -> None:
        self._has_finished_run = True
        for name, digest in self._made(record.manifest).items() if record.status == "done" else ():
            if name not in self._evidence and os.path.lexists(self._place(record.run_id, name)):
                first = Download(name, record.run_id, record.manifest)
                self._evidence[name] = Evidence(first, digest, set(self._values))
            if (evidence := self._evidence.get(name)) and evidence.digest != digest:
                self._evidence[name] = None
            elif evidence:
                evidence.unseen -= _values(run)
                evidence.seeds.add(run.seed)
                if is_new and record.run_id != evidence.first.run_id:
                    self._store_once(name, evidence.first.run_id, record.run_id)

    @cached_property
    def _values(self) -> set[Value]:
        return {value for run in self._runs for value in _values(run)}

    @property
    def _unsettled(self) -> list[Evidence]:
        return [each for each in self._evidence.values() if each and not self._is_enough(each)]

    def _is_enough(self, evidence: Evidence) -> bool:
        """A search never covers every value, so it shares nothing."""
        return (
            not (self._is_search or evidence.unseen) and len(evidence.seeds) >= self._seeds_needed
        )

    def _made_by(self, manifest: str) -> dict[str, str]:
        return found.downloads if (found := self.store.manifest(manifest)) else {}

    def _place(self, run_id: str, name: str) -> str:
        files, project = str(self.store.files(run_id)), self.project
        return collected_place(files, project.workdir, project.path_of(name))

    def _store_once(self, name: str, first: str, other: str) -> None:
        original, copy = self._place(first, name), self._place(other, name)
        below = (f"{at}/{file}"[len(copy) :] for at, _, files in os.walk(copy) for file in files)
        for inner in ("", *below):
            with suppress(OSError):
                if filecmp.cmp(original + inner, copy + inner, shallow=False):
                    link_or_copy(original + inner, copy + inner)


def announced(scratch: Path) -> list[Download]:
    with suppress(FileNotFoundError):
        return [Download(*fields) for fields in json.loads((scratch / ANNOUNCED).read_bytes())]
    return []


def _values(run: Run) -> set[Value]:
    return {(axis, repr(value)) for axis, value in run.resolved.coordinates.items()}

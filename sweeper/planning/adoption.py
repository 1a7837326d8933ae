"""`--accept-code` gives an earlier record a manifest under which it counts on today's code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.recorder import Recorder
from sweeper.dependencies.source import CODE, words_in
from sweeper.dependencies.zones import Zone
from sweeper.planning.planner import Planner
from sweeper.planning.project_files import path_from
from sweeper.planning.run import Run
from sweeper.store.content import content_digest
from sweeper.store.manifest import Manifest
from sweeper.store.record import Record
from sweeper.study.settings import flatten


class Adoption:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.project, self.store = planner, planner.project, planner.store
        self._manifests: dict[object, Manifest | None] = {}

    def manifest_for(self, record: Record, run: Run) -> Manifest | None:
        """Returns None if more than code has changed, or if that cannot be told."""
        if record.format == 1:
            named = dict(self._files_named(record, run))
            key: object = (record.code, *named.items())
        else:
            key = record.manifest
        if key not in self._manifests:
            earlier = self._of_format_1(record, named) if record.format == 1 else self._of(record)
            self._manifests[key] = earlier and self._on_todays_code(earlier)
        return self._manifests[key]

    def _of(self, record: Record) -> Manifest | None:
        manifest = self.store.manifest(record.manifest)
        changes = self.project.changes(manifest) if manifest else ()
        return manifest if all(is_code(*change) for change in changes) else None

    def _of_format_1(self, record: Record, named: dict[Path, str]) -> Manifest | None:
        if not all(path.exists() and content_digest(path) == was for path, was in named.items()):
            return None
        recorder = Recorder(self.project, Journal())
        for name in self.store.code(record.code):
            recorder.add("files", f"{self.project.root}/{name}", from_workdir=False)
        for path in (path for path in named if not str(path).endswith(CODE)):
            for below in [path.resolve(), *path.resolve().rglob("*")]:
                recorder.add("listings" if below.is_dir() else "files", str(below), True)
        return recorder.manifest()

    def _files_named(self, record: Record, run: Run) -> Iterator[tuple[Path, str]]:
        """Format 1 has the digests of files that a setting, an argument or the source named."""
        settings = flatten(record.config)
        for name, digest in record.inputs.items():
            if name not in run.resolved.input_digests:
                key, _, index = name.rpartition(".")
                quoted = re.fullmatch(r".*? \((.*)\)", name)
                text = quoted[1] if quoted else settings.get(name) or settings[key][int(index)]
                if not text.endswith(CODE):
                    yield path_from(Path(self.project.workdir), text), digest

    def _on_todays_code(self, earlier: Manifest) -> Manifest:
        """No run has shown what today's code reads, so every file that it names counts."""
        project, command = self.project, self.planner.program.command
        recorder = Recorder(project, Journal())
        kept = {name: own for name, own in earlier.files.items() if not name.endswith(CODE)}
        asked = {name: own for name, own in earlier.lookups.items() if not name.endswith(CODE)}
        recorder.adopt(replace(earlier, files=kept, lookups=asked))
        for name in earlier.files.keys() - kept.keys():
            recorder.add("files", project.path_of(name), not name.startswith(("{", "/")))
        entries = map(str, command.files(Path(project.workdir))) if command else ()
        known = [*recorder.paths_read, *entries, *self.planner.description.modules]
        for path in self._with_those_named(known):
            recorder.add("files", path, from_workdir=command is not None)
        return recorder.manifest()

    def _with_those_named(self, paths: Iterable[str]) -> set[str]:
        project = self.project
        waiting = [path for path in paths if project.zones.of(path) is not Zone.EXEMPT]
        found = set(waiting)
        while waiting and not self.planner.description.declares_inputs:
            if (path := waiting.pop()).endswith(CODE):
                text = project.content(path)
                for other in (o for word in words_in(text) for o in self._by_stem.get(word, ())):
                    name = other.rpartition("/")[2]
                    if other not in found and (name.endswith(".py") or name.encode() in text):
                        found.add(other)
                        waiting.append(other)
        return found

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in map(Path, self.project.snapshot.files):
            name = path.parent.name if path.name == "__init__.py" else path.name
            if word := re.search(r"[A-Za-z_]\w*", name, re.ASCII):
                index[word[0]].append(str(path))
        return index


def is_code(kind: str, name: str) -> bool:
    return kind == "modules" or (kind in ("files", "lookups") and name.endswith(CODE))

"""The trainer's project as one worker sees it: in place, or rebuilt from what was sent."""

import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.execution.job import Launch, Member
from sweeper.execution.parcels import InputChanged, Parcel
from sweeper.execution.shared_files import FileTrace
from sweeper.store.runs import Store


class Workspace:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.program = launch, launch.program
        self.sees_results = launch.token_file.exists()
        self._folders = ExitStack()
        self.store = Store(launch.results if self.sees_results else self._scratch / "results")
        self._checked: dict[tuple[str, Path], tuple[Path, float]] = {}

        sources = [m.path for m in self.program.snapshot.modules.values() if m.source]
        in_place = self.sees_results and all(path.exists() for path in [launch.workdir, *sources])
        self._mirror = None if in_place else self._scratch / "project"
        self.workdir = self._local(launch.workdir)
        if self._mirror:
            self._rebuild()

    def input_path(self, parcel: Parcel) -> Path:
        path, due = self._checked.get((parcel.digest, parcel.path), (None, 0.0))
        if path is None or time.monotonic() >= due:
            start, path = time.monotonic(), parcel.received()
            # A folder of many files is checked only as often as costs little.
            cost = time.monotonic() - start
            self._checked[parcel.digest, parcel.path] = path, start + 20 * cost * (cost > 0.05)
        if parcel.linked and path != parcel.path and not self._mirror and parcel.path.exists():
            raise parcel.changed()
        if self._mirror and parcel.linked and not (link := self._local(parcel.path)).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        return path

    def settings_of(self, member: Member) -> dict[str, Any]:
        """With the absolute paths of inputs leading to this node's copies."""
        parcels = list(member.parcels.values())
        return {key: self._localised(value, parcels) for key, value in member.given.items()}

    def file_trace(self) -> FileTrace:
        folder = self.launch.traces if self.sees_results else self.store.traces
        return FileTrace(folder, self.workdir, self._mirror)

    def check_scripts(self) -> None:
        """A command reads its source from disk, so an edit since the launch would go unrecorded."""
        snapshot = self.program.snapshot
        reads_from_disk = self.program.command and not self._mirror
        if reads_from_disk and snapshot.retaken().digests() != snapshot.digests():
            raise InputChanged("the script changed after the study started; run the study again")

    def close(self) -> None:
        self._folders.close()

    @cached_property
    def _scratch(self) -> Path:
        """Made only where it is needed, since a worker that is killed cannot remove it."""
        folder = tempfile.TemporaryDirectory(prefix="sweeper-", ignore_cleanup_errors=True)
        return Path(self._folders.enter_context(folder))

    def _localised(self, value: Any, parcels: list[Parcel]) -> Any:
        if isinstance(value, list):
            return [self._localised(item, parcels) for item in value]
        if isinstance(value, str) and value.startswith(("/", "~/")):
            for parcel in parcels:
                named = parcel.linked and str(parcel.path).endswith(
                    os.path.normpath(value.lstrip("~"))
                )
                if named and (path := self.input_path(parcel)) != parcel.path:
                    return str(path)
        return value

    def _local(self, path: Path) -> Path:
        return self._mirror / path.relative_to(path.anchor) if self._mirror else path

    def _rebuild(self) -> None:
        snapshot = self.program.snapshot
        modules = {n: replace(m, path=self._local(m.path)) for n, m in snapshot.modules.items()}
        self.workdir.mkdir(parents=True)
        for module in modules.values():
            module.path.parent.mkdir(parents=True, exist_ok=True)
            module.path.write_text(module.source, encoding="utf-8")
        moved = replace(snapshot, modules=modules, roots=tuple(map(self._local, snapshot.roots)))
        self.program = replace(self.program, snapshot=moved)

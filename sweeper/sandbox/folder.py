"""These classes manage a run's working folder, whether the run is traced or works in a copy."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from os.path import dirname, isdir, isfile, islink, lexists, relpath
from pathlib import Path

from sweeper.dependencies.project import ABSENT, shown, tree_digest
from sweeper.dependencies.recorder import Recorder, is_within_any
from sweeper.dependencies.source import digest_for
from sweeper.dependencies.zones import is_below
from sweeper.sandbox.access import Access
from sweeper.sandbox.datasets_cache import DatasetsCache
from sweeper.sandbox.outside import OutsideFiles, Writer
from sweeper.sandbox.overlay import Overlay
from sweeper.sandbox.tracer import Handler
from sweeper.store.content import file_digest
from sweeper.store.files import atomic_write

REWRITTEN = (
    "it reads {name} and then changes it, so every run would start from the copy that is in the "
    "project. Your file is as it was. If an earlier training left it, move it away. If every run "
    "is meant to start from it, list it under inputs, or under untracked if it affects no result"
)


class Folder(ABC):
    """It mirrors the file system from the root, so that `..` leads where it does by hand."""

    handler: Handler | None = None
    problem: str | None = None
    """This says why the run's result cannot be trusted."""

    def __init__(self, path: str, recorder: Recorder) -> None:
        self.path, self.recorder, self.project = path, recorder, recorder.project
        self.workdir = path + self.project.workdir
        os.makedirs(self.workdir, exist_ok=True)
        self.given: set[str] = set()
        """sweeper wrote the run's version of these files."""

    @abstractmethod
    def finish(self, modules: Iterable[str]) -> None:
        """Completes the record of what the run read, and leaves only what it wrote.

        `modules` are the files from which a function's process imported.
        """

    @abstractmethod
    def files_read(self) -> dict[str, bool]:
        """Maps each of the user's files that the run read to whether it may have looked for it."""

    @abstractmethod
    def output_paths(self) -> set[str]:
        """Returns the paths that the run created, or would have created had they been missing."""

    @abstractmethod
    def has_read_back(self, path: str) -> bool:
        """Tells whether the run read a file that it wrote, as it does a download."""

    def give(self, path: str, content: bytes) -> None:
        """Makes the run find this content at a path. The run depends on the original."""
        self.recorder.add("files", path, from_workdir=True)
        os.makedirs(dirname(own := self.path + path), exist_ok=True)
        with atomic_write(Path(own), durable=False) as file:
            file.write(content)
        self.given.add(path)

    def before_run(self, own: str) -> bytes | None:
        """Returns what a file of the run's held before, or None if the run has not changed it."""
        if not is_below(own, self.path):
            return b""
        with suppress(OSError):
            now, then = os.stat(own), os.stat(own[len(self.path) :])
            if (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns):
                return None
        return self.project.content(own[len(self.path) :], limit=os.path.getsize(own))

    def listed(self) -> frozenset[str]:
        """Returns the folders that the run may have listed."""
        listings = self.recorder.journal["listings"]
        return frozenset(self.project.path_of(name) for name in listings if listings[name])

    def seen_as(self, path: str) -> str:
        """Returns the path by which the run reaches its version of a file of the project."""
        return path

    def follow(self, earlier: Folder) -> None:
        """Takes over what a reused process has read in its earlier folder."""
        self.recorder.follow(earlier.recorder)

    def note_report(self) -> None:  # noqa: B027
        """What the run reads back from now on is no download."""

    def collect(self, files: str) -> None:
        """Moves what the run wrote into `files`, and removes the folder."""
        moves = [(self.workdir, files), (self.path, f"{files}/outside")]
        links = [path for path in _entries(self.path) if islink(path)]
        for link in links:
            if is_below(target := os.readlink(link), self.path):
                os.unlink(link)
                os.symlink(relpath(target, dirname(link)), link)
        for source, target in moves:
            if isdir(source) and os.listdir(source):
                _merge(source, target)
            with suppress(OSError):
                while is_below(source, self.path):
                    os.rmdir(source)
                    source = dirname(source)

    def _refuse_rewritten(self, path: str, own: str) -> None:
        if (read := self.recorder.digest_read(path)) in (None, ABSENT) or path in self.given:
            return
        if not isfile(own) or file_digest(own, digest_for(path))[:32] != read:
            name = shown(self.project.name_of(path, from_workdir=False))
            self.problem = self.problem or REWRITTEN.format(name=name)


class TracedFolder(Folder):
    def __init__(
        self,
        path: str,
        recorder: Recorder,
        scratch: str,
        moved: Mapping[str, str],
        outside: OutsideFiles,
        writer: Writer,
        datasets: DatasetsCache,
    ) -> None:
        super().__init__(path, recorder)
        for hidden in recorder.journal["hidden"]:
            recorder.journal.add("removed", hidden)
        self.overlay = Overlay(self.project, path, scratch, recorder.journal, moved)
        self.handler = self._access = Access(self.overlay, recorder, outside, writer, datasets)

    def follow(self, earlier: Folder) -> None:
        super().follow(earlier)
        if isinstance(earlier, TracedFolder):  # its modules may hold paths from their import
            self.overlay.aliases.append(earlier.overlay.aliases[-1])

    def note_report(self) -> None:
        self._access.has_reported = True

    def finish(self, modules: Iterable[str]) -> None:
        self.problem, journal = self._access.problem, self.recorder.journal
        removed, replaced = journal["removed"], journal["replaced"]
        for path in self.recorder.paths_read if removed or replaced else ():
            is_changed = path in replaced or is_within_any(path, removed)
            if is_changed and not journal["only measured"].get(path):
                self._refuse_rewritten(path, self.path + path)
        self.overlay.tidy()
        self.recorder.check_unchanged()
        for path in self._downloads():
            name = self.project.name_of(path, from_workdir=True)
            journal.add("downloads", name, tree_digest(self.path + path))

    def files_read(self) -> dict[str, bool]:
        journal, listed = self.recorder.journal, self.listed()
        sought = {self.project.path_of(name) for name in journal["lookups"]}
        return {
            path: path in sought or not listed.isdisjoint((dirname(path), dirname(dirname(path))))
            for path in self.recorder.paths_read
            if not (journal["only measured"].get(path) or path in journal["written in place"])
        }

    def output_paths(self) -> set[str]:
        journal = self.recorder.journal
        return {*journal["created"], *journal["replaced"], *journal["found in place"]}

    def has_read_back(self, path: str) -> bool:
        return path in self.recorder.journal["read back"]

    def _downloads(self) -> set[str]:
        """Finds the topmost paths that the run missed, made, and read before its first report."""
        journal = self.recorder.journal
        if not (read_back := self.recorder.read_back("read back")):
            return set()
        missed = (self.project.path_of(n) for n, was in journal["lookups"].items() if was == ABSENT)
        tops = {*map(self._topmost_created, missed)} & {*map(self._topmost_created, read_back)}
        return {top for top in tops if top and lexists(self.path + top)}

    def _topmost_created(self, path: str) -> str:
        top = ""
        while path:
            top = path if path in self.recorder.journal["created"] else top
            path = path.rpartition("/")[0]
        return top


def collected_place(files: str, workdir: str, path: str) -> str:
    """Says where `Folder.collect` puts what a run wrote at that path."""
    return files + path[len(workdir) :] if is_below(path, workdir) else f"{files}/outside{path}"


def _merge(source: str, target: str) -> None:
    """A name that the run also used in `trial.dir` gets a suffix."""
    os.makedirs(target, exist_ok=True)
    for name in os.listdir(source):
        old, new = f"{source}/{name}", f"{target}/{name}"
        if isdir(new) and isdir(old) and not islink(old):
            _merge(old, new)
            os.rmdir(old)
            continue
        while lexists(new):
            new += ".workdir"
        shutil.move(old, new)


def _entries(folder: str) -> Iterator[str]:
    for above, folders, files in os.walk(folder):
        yield from (f"{above}/{name}" for name in (*folders, *files))

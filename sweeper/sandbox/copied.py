"""A run that cannot be traced works in a copy of the project, and depends on all of it."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os.path import dirname, isdir, isfile, lexists, realpath

from sweeper.dependencies.project import FILE, FOLDER
from sweeper.dependencies.recorder import UNSTABLE, Recorder, is_within_any
from sweeper.dependencies.zones import Zone, is_below
from sweeper.sandbox.declared import DeclaredCopy, TooLarge, refuse_too_large
from sweeper.sandbox.folder import Folder
from sweeper.sandbox.overlay import LARGE_FILE, version_of
from sweeper.store.content import digest_of
from sweeper.store.runs import is_made_by_sweeper

MOST_FILES = 20_000
TOO_MANY = (
    f"the project has over {MOST_FILES:,} files, and each run needs a copy of it, since runs are "
    "not traced here. List its data under inputs, and what no run reads under untracked"
)


class CopiedFolder(Folder):
    def __init__(
        self,
        path: str,
        recorder: Recorder,
        scratch: str,
        inputs: Mapping[str, str],
        folders: Iterable[str],
    ) -> None:
        """`inputs` says where this node has each declared input. `folders` are the ones to copy."""
        super().__init__(path, recorder)
        project = self.project
        self._stored, self._folders = f"{scratch}/stored", tuple(folders)
        self._declared = {path: path for path in project.untracked} | dict(inputs)
        self._copies: dict[str, DeclaredCopy] = {}
        self._common = {path: path for path in project.shared}
        """These paths are links to the original."""
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._made: dict[str, tuple[int, ...]] = {}
        self._stored_versions: dict[str, tuple[int, ...]] = {}
        self._walked: set[str] = set()
        self._left = MOST_FILES
        for folder in self._folders:
            self._copy_folder(folder)
        for original, place in sorted(self._declared.items()):
            self._copy_declared(original, place)
        for original in project.shared:
            if not lexists(original) and "." not in original.rpartition("/")[2]:
                os.makedirs(original, exist_ok=True)
        for original, place in sorted(self._common.items()):
            self._link(original, place)
        self._shows_reads = _records_access_times(self.path)
        recorder.journal.start_writing()

    def seen_as(self, path: str) -> str:
        return self.path + path if any(is_below(path, own) for own in self._folders) else path

    def before_run(self, own: str) -> bytes | None:
        is_as_copied = self._made.get(own[len(self.path) :]) == version_of(own)
        return None if is_as_copied else super().before_run(own)

    def files_read(self) -> dict[str, bool]:
        return dict.fromkeys(self._read & self.recorder.paths_read.keys(), True)

    def output_paths(self) -> set[str]:
        return self._written

    def has_read_back(self, path: str) -> bool:
        state = os.stat(self.path + path)
        return state.st_atime_ns > state.st_mtime_ns

    def finish(self, modules: Iterable[str]) -> None:
        project, recorder = self.project, self.recorder
        for path in (path for path in map(realpath, modules) if not is_below(path, self.path)):
            if project.zones.of(path) is not Zone.EXEMPT:
                recorder.add("files", path, from_workdir=False)
                if project.is_edited(path):
                    recorder.journal.add("files", project.name_of(path, False), UNSTABLE)
        for copy in reversed(self._copies.values()):
            copy.take_back()
        for path, version in self._made.items():
            own = self.path + path
            with suppress(OSError):
                if os.stat(own).st_atime or not self._shows_reads:
                    self._read.add(path)
            if not lexists(own) or version_of(own) != version:
                self._refuse_rewritten(path, own)
            elif os.path.islink(own) and is_below(stored := os.readlink(own), self._stored):
                os.unlink(own)
                if not lexists(stored) or version_of(stored) != self._stored_versions.get(stored):
                    self._refuse_rewritten(path, stored)
                    with suppress(FileNotFoundError):
                        shutil.move(stored, own)  # the next run gets a new copy
            else:
                os.unlink(own)
        for folder, _, names in os.walk(self.path, topdown=False):
            if folder.endswith("/__pycache__"):
                shutil.rmtree(folder)
            else:
                self._written.update(f"{folder[len(self.path) :]}/{name}" for name in names)
            with suppress(OSError):
                os.rmdir(folder)

    def _copy_folder(self, folder: str) -> None:
        project, hidden = self.project, self.recorder.journal["hidden"]
        if folder in self._walked:
            return
        self._walked.add(folder)
        os.makedirs(self.path + folder, exist_ok=True)
        self.recorder.add("listings", folder, from_workdir=is_below(folder, project.workdir))
        for name in project.names_in(folder) - {"__pycache__"}:
            path = f"{folder}/{name}"
            if path in self._declared or path in self._common or path in hidden:
                continue
            if self._is_linked(path):
                self._link(path, path)
            elif project.kind(path) == FOLDER and not is_below(realpath(folder), realpath(path)):
                self._copy_folder(path)
            elif project.kind(path) == FILE and (
                path in project.snapshot.files or os.path.isfile(path)
            ):
                self._left -= 1
                if self._left < 0:
                    raise TooLarge(TOO_MANY)
                if path not in project.study_files:
                    self.recorder.add("files", path, from_workdir=is_below(path, project.workdir))
                self._copy_file(path, path)

    def _is_linked(self, path: str) -> bool:
        return path.endswith("/.git") or self.project.zones.of(path) is Zone.EXEMPT

    def _copy_declared(self, path: str, place: str) -> None:
        project, own = self.project, self.path + path
        is_inside = any(is_below(path, folder) for folder in self._folders)
        resolved = {realpath(other) for other in self._declared if other != realpath(other)}
        if not is_inside and (path in project.absolute or path in resolved):
            return  # an absolute path leads to the original, whatever the run's folder holds
        holds_project = any(is_below(folder, path) for folder in self._folders)
        is_copied = holds_project or (place == path and is_within_any(path, self._copies))
        if not self._folders or self._is_linked(path) or is_within_any(path, project.shared):
            self._common[path] = place
        elif is_copied or realpath(dirname(own)) != dirname(own):  # or lies behind a link
            return
        elif isdir(place):

            def is_common(inner: str) -> bool:
                original = path + inner.removeprefix(place)
                if dirname(original) == project.results and is_made_by_sweeper(original):
                    return True
                if self._is_linked(original):
                    self._common[original] = inner
                return original in self._common

            spare = f"{self._stored}/{digest_of([path, place])[:16]}"
            self._copies[path] = DeclaredCopy(place, own, spare, is_common)
        elif isfile(place):
            os.makedirs(dirname(own), exist_ok=True)
            self._copy_file(path, place)

    def _copy_file(self, path: str, source: str) -> None:
        project, own = self.project, self.path + path
        if os.path.islink(own) and not os.path.exists(own):  # to an earlier worker's copy
            os.unlink(own)
        if lexists(own):  # the run is resuming
            if os.path.isfile(source) and filecmp.cmp(own, source, shallow=False):
                self._note_made(path)  # comparing it has made it count as read
            return
        partial = f"{self.path}/.sweeper-partial"
        if pinned := project.snapshot.files.get(path):
            with open(partial, "wb") as file:
                file.write(pinned.content)
            os.chmod(partial, pinned.mode)
        elif os.stat(source).st_size < LARGE_FILE:
            shutil.copy2(source, partial)
        else:
            os.symlink(self._stored_copy(source), partial)
        os.utime(partial, ns=(0, os.stat(partial).st_mtime_ns))  # until the run reads it
        os.rename(partial, own)
        self._note_made(path)

    def _note_made(self, path: str) -> None:
        self._made[path] = version_of(own := self.path + path)
        if os.path.islink(own):
            self._stored_versions[os.readlink(own)] = version_of(realpath(own))

    def _stored_copy(self, path: str) -> str:
        """Makes one copy for each worker. A link to the original would be a way to overwrite it."""
        stored = f"{self._stored}/{digest_of([path, version_of(realpath(path))])[:16]}"
        if not lexists(copy := f"{stored}/{path.rpartition('/')[2]}"):
            os.makedirs(stored, exist_ok=True)
            refuse_too_large(path, os.path.getsize(path), stored)
            shutil.copy2(path, copy)
        return copy

    def _link(self, path: str, place: str) -> None:
        if not lexists(own := self.path + path) and (lexists(place) or path in self.project.shared):
            os.makedirs(dirname(own), exist_ok=True)
            os.symlink(place, own, target_is_directory=isdir(place))
            self._made[path] = version_of(own)


def _records_access_times(folder: str) -> bool:
    """Tests the file system, which keeps no access times if it is mounted with noatime."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b".")
        os.utime(file.fileno(), (0, 1))
        os.pread(file.fileno(), 1, 0)
        return os.fstat(file.fileno()).st_atime > 0

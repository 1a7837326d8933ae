"""The working folder of a run that cannot be traced: a copy of the project, all of which counts."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os.path import dirname, exists, isdir, lexists, realpath

from sweeper.dependencies.project import FILE, FOLDER
from sweeper.dependencies.recorder import UNSTABLE, Recorder
from sweeper.dependencies.zones import Zone, is_below
from sweeper.sandbox.folder import Folder
from sweeper.sandbox.overlay import LARGE_FILE, version_of
from sweeper.store.content import digest_of

MOST_FILES = 20_000
MOST_DECLARED_FILES, MOST_DECLARED_BYTES = 1000, 2**30
"""An input or an untracked path with more is linked, and so a run could write to it."""
TOO_MANY = (
    f"the project has over {MOST_FILES:,} files, and each run needs a copy of it, since runs are "
    "not traced here. List its data under inputs, and what no run reads under untracked"
)


class TooLarge(Exception):
    pass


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
        self._linked = {each: each for each in (*project.shared, *project.untracked)} | dict(inputs)
        self._made: dict[str, tuple[int, ...]] = {}
        self._stored_versions: dict[str, tuple[int, ...]] = {}
        self._walked: set[str] = set()
        self._left = MOST_FILES
        for folder in self._folders:
            self._copy_folder(folder)
        for original, place in self._linked.items():
            if (
                original in project.shared
                and not lexists(original)
                and "." not in original.rpartition("/")[2]
            ):
                os.makedirs(original, exist_ok=True)
            if self._folders and original not in project.shared:
                self._copy_declared(original, place)
            self._link(original, place)
        recorder.journal.start_writing()

    def seen_as(self, path: str) -> str:
        return self.path + path if any(is_below(path, own) for own in self._folders) else path

    def finish(self, modules: Iterable[str]) -> None:
        project, recorder = self.project, self.recorder
        for path in (path for path in map(realpath, modules) if not is_below(path, self.path)):
            if project.zones.of(path) is not Zone.EXEMPT:
                recorder.add("files", path, from_workdir=False)
                if project.is_edited(path):
                    recorder.journal.add("files", project.name_of(path, False), UNSTABLE)
        for path, version in self._made.items():
            own = self.path + path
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
        for folder, _, _ in os.walk(self.path, topdown=False):
            if folder.endswith("/__pycache__"):
                shutil.rmtree(folder)
            with suppress(OSError):
                os.rmdir(folder)

    def _copy_folder(self, folder: str) -> None:
        project = self.project
        if folder in self._walked:
            return
        self._walked.add(folder)
        os.makedirs(self.path + folder, exist_ok=True)
        self.recorder.add("listings", folder, from_workdir=is_below(folder, project.workdir))
        for name in project.names_in(folder) - {"__pycache__"}:
            path = f"{folder}/{name}"
            if path in self._linked:
                continue
            if name == ".git" or project.zones.of(path) is Zone.EXEMPT:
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

    def _copy_declared(self, path: str, place: str) -> None:
        """Copies it unless it is too large, or holds something that must stay in common."""
        common = (self.path, *self.project.shared)
        is_linked = realpath(self.path + path) != self.path + path
        if is_linked or not exists(place) or any(is_below(c, realpath(place)) for c in common):
            return
        folders, files = list[str](), list[str]()
        for folder, _, names in os.walk(place, followlinks=True) if isdir(place) else ():
            folders.append(folder)
            files += filter(os.path.isfile, (f"{folder}/{name}" for name in names))
            if len(folders) + len(files) > MOST_DECLARED_FILES:
                return
        files += [place] * os.path.isfile(place)
        if sum(map(os.path.getsize, files)) <= MOST_DECLARED_BYTES:
            for folder in (dirname(path), *(path + own[len(place) :] for own in folders)):
                os.makedirs(self.path + folder, exist_ok=True)
            for file in files:
                self._copy_file(path + file[len(place) :], file)

    def _copy_file(self, path: str, source: str) -> None:
        project, own = self.project, self.path + path
        if os.path.islink(own) and not os.path.exists(own):  # to an earlier worker's copy
            os.unlink(own)
        if lexists(own):  # the run is going on after an interruption
            if os.path.isfile(source) and filecmp.cmp(own, source, shallow=False):
                self._note_made(path)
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
        os.rename(partial, own)
        self._note_made(path)

    def _note_made(self, path: str) -> None:
        self._made[path] = version_of(own := self.path + path)
        if os.path.islink(own):
            self._stored_versions[os.readlink(own)] = version_of(realpath(own))

    def _stored_copy(self, path: str) -> str:
        """One for each worker. A link to the original would be a way to overwrite it."""
        stored = f"{self._stored}/{digest_of([path, version_of(realpath(path))])[:16]}"
        if not lexists(copy := f"{stored}/{path.rpartition('/')[2]}"):
            os.makedirs(stored, exist_ok=True)
            shutil.copy2(path, copy)
        return copy

    def _link(self, path: str, place: str) -> None:
        if not lexists(own := self.path + path) and (lexists(place) or path in self.project.shared):
            os.makedirs(dirname(own), exist_ok=True)
            os.symlink(place, own, target_is_directory=isdir(place))
            self._made[path] = version_of(own)

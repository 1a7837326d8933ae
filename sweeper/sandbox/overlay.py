"""The overlay lays a run's working folder over the project, as a union file system would.

The folder mirrors the file system from its root and holds only what the run has written. Any other
path leads to the original, so nothing is copied to start a run. Paths in arguments are the
originals', with no symbolic link in them; the root is the empty string.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from os.path import dirname, isdir, islink, lexists

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.project import Project
from sweeper.dependencies.recorder import is_within_any
from sweeper.dependencies.zones import is_below
from sweeper.store.content import digest_of

PLACEHOLDER = "\x01placeholder"
LARGE_FILE = 2**22
MOST_LINKS = 40
KERNELS_OWN = ("/proc", "/sys", "/dev")


class Overlay:
    def __init__(
        self,
        project: Project,
        folder: str,
        scratch: str,
        journal: Journal,
        moved: Mapping[str, str],
    ) -> None:
        """`moved` says where files are that this node has in another place than the project."""
        self.project, self.folder, self.journal, self.moved = project, folder, journal, moved
        self.aliases = [folder]
        """The process may hold paths in these working folders."""
        self._pinned, self._spares = f"{scratch}/pinned", f"{scratch}/spares"
        self._copies: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._originals: dict[str, str] = {}
        self._resolved: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._is_as_on_disk: dict[str, bool] = {}
        self._above_moved = {above for path in moved for above in _folders_above(path)}
        for path in (*journal["created"], *journal["removed"], *journal["replaced"], *moved):
            self._note_change(path)

    def unalias(self, path: str) -> tuple[str, bool]:
        """Returns the original of a path that the process holds, and whether it is a run's own."""
        for alias in (*self.aliases, self._pinned):
            if is_below(path, alias):
                return path[len(alias) :], alias != self._pinned
        for original, place in self.moved.items():
            if is_below(path, place):
                return original + path[len(place) :], True
        return path, False

    def resolve(self, path: str, follow: bool) -> tuple[str, tuple[str, ...]]:
        """Returns the path without dots and symbolic links, and the links that were followed."""
        folder, _, name = path.rpartition("/")
        if folder not in self._resolved:
            self._resolved[folder] = self._walk("", folder, (), follow=True)
        start, links = self._resolved[folder]
        return self._walk(start, name, links, follow)

    def find(self, path: str) -> str | None:
        """Says where the content is. A folder whose listing differs from disk is the run's."""
        own = self.folder + path
        state = _state(own)
        if state and not stat.S_ISDIR(state.st_mode):
            return own
        original = self.original(path)
        if original and isdir(original) and not self._lists_as_on_disk(path, original):
            return self.own_folder(path)
        return original or (own if state else None)

    def original(self, path: str) -> str | None:
        if (removed := self.journal["removed"]) and is_within_any(path, removed):
            return None
        for start, place in self.moved.items():
            if is_below(path, start):
                return found if lexists(found := place + path[len(start) :]) else None
        project = self.project
        if path in project.snapshot.files:
            if path not in self._originals:
                self._originals[path] = self.pinned(path) if project.is_edited(path) else path
            return self._originals[path]
        if not project.is_new(path) and lexists(path or "/"):
            return path or "/"
        if path in project.snapshot.folders or path in self._above_moved:
            os.makedirs(self._pinned + path, exist_ok=True)
            return self._pinned + path
        return None

    def is_own(self, found: str) -> bool:
        return is_below(found, self.folder)

    def own_folder(self, path: str) -> str:
        os.makedirs(own := self.folder + path, exist_ok=True)
        return own

    def fill(self, path: str, only_modules: bool = False) -> None:
        """Gives the run's folder a placeholder for each original, so that listing it shows both."""
        if not (original := self.original(path)):
            return
        names = set(os.listdir(original)) if is_within_any(path, self.moved) else set()
        names |= self.project.names_in(path)
        for moved in (*self.moved, *self._above_moved):
            names |= {moved.rpartition("/")[2]} if moved.rpartition("/")[0] == path else set()
        own = self.own_folder(path)
        for name in names.difference(os.listdir(own)):
            if not only_modules or name.endswith((".py", ".so", "-info")) or "." not in name:
                self._hold_place(f"{path}/{name}")

    def create(self, path: str) -> str:
        """Makes room for something new, if its folder is there."""
        parent = self.find(folder := path.rpartition("/")[0])
        if parent and isdir(parent):
            self.own_folder(folder)
            self.journal.add("created", path)
            self._note_change(path)
            return self.folder + path
        return self.nowhere(path)

    def nowhere(self, path: str) -> str:
        """For a missing path, returns one at which a call fails for the same reason."""
        above = next(filter(None, map(self.find, _folders_above(path))), "/")
        return self.folder + path if isdir(above) else f"{above}/below"

    def take(self, path: str, content: bool = True) -> str:
        """Returns the run's own version of a path, copied from the original if need be."""
        own, original = self.folder + path, self.original(path)
        if not original or (_state(own) and not isdir(own)):
            return own
        if isdir(original) and not islink(original):
            return self.own_folder(path)
        self.own_folder(path.rpartition("/")[0])
        self.journal.add("replaced", path)
        self._note_change(path)
        # Under another name first, so that a kill leaves no half of the user's file in its place.
        with suppress(FileNotFoundError):
            os.unlink(partial := f"{self.folder}/.sweeper-partial")
        if not (content or islink(original)):
            os.close(os.open(partial, os.O_CREAT, stat.S_IMODE(os.stat(original).st_mode)))
        else:
            self.journal.add("copied", path, path)
            try:
                os.rename(self._spare(original), partial)
            except OSError:
                shutil.copy2(original, partial, follow_symlinks=False)
            self._copies[path] = self._spare(original), version_of(partial)
        os.rename(partial, own)
        return own

    def take_whole(self, path: str) -> str:
        if isdir(own := self.take(path)) and not islink(own):
            self.fill(path)
            for name in os.listdir(own):
                self.take_whole(f"{path}/{name}")
        return own

    def placeholder_for(self, path: str) -> str:
        """Returns a placeholder that the run can remove or replace instead of the original."""
        self.own_folder(path.rpartition("/")[0])
        if not lexists(own := self.folder + path):
            self._hold_place(path)
        if isdir(own) and not islink(own):
            self.fill(path)
        self._note_change(path)
        return own

    def hide(self, path: str) -> None:
        if self.original(path):
            self.journal.add("removed", path)
        self._note_change(path)

    def forget_links(self) -> None:
        self._resolved.clear()

    def tidy(self) -> None:
        """Leaves only what the run has made or changed. A large copy is kept for the next run."""
        for path, (spare, version) in self._copies.items():
            with suppress(OSError):
                if version_of(own := self.folder + path) == version and self.original(path):
                    os.makedirs(self._spares, exist_ok=True)
                    os.rename(own, spare) if version[0] >= LARGE_FILE else os.unlink(own)
        for folder, _, names in os.walk(self.folder, topdown=False):
            with suppress(OSError):
                for name in names:
                    if not _state(f"{folder}/{name}"):
                        os.unlink(f"{folder}/{name}")
                if folder[len(self.folder) :] not in self.journal["created"]:
                    os.rmdir(folder)

    def _walk(
        self, path: str, rest: str, links: tuple[str, ...], follow: bool
    ) -> tuple[str, tuple[str, ...]]:
        waiting = rest.split("/")[::-1]
        while waiting:
            if (name := waiting.pop()) in ("", "."):
                continue
            if name == "..":
                path = path.rpartition("/")[0]
                continue
            inner = f"{path}/{name}"
            # The links of /proc mean something else to each process.
            may_be_link = (follow or waiting) and not any(is_below(inner, k) for k in KERNELS_OWN)
            if may_be_link and (found := self.find(inner)) and islink(found):
                if len(links := (*links, inner)) > MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = os.readlink(found)
                path = "" if target.startswith("/") else path
                waiting += self.unalias(target)[0].split("/")[::-1]
            else:
                path = inner
        return path, links

    def _lists_as_on_disk(self, path: str, original: str) -> bool:
        if path not in self._is_as_on_disk:
            project = self.project
            if islink(original) or is_within_any(path, self.moved):
                same = True
            elif original != (path or "/") or path in (project.results, dirname(project.results)):
                same = False
            else:
                is_pinned = path in project.snapshot.complete
                same = not is_pinned or project.names_in(path) == set(os.listdir(original))
            self._is_as_on_disk[path] = same
        return self._is_as_on_disk[path]

    def _note_change(self, path: str) -> None:
        self._is_as_on_disk[path.rpartition("/")[0]] = False

    def _hold_place(self, path: str) -> None:
        if original := self.original(path):
            if islink(original):
                os.symlink(PLACEHOLDER, self.folder + path)
            elif isdir(original):
                os.mkdir(self.folder + path)
            else:
                os.close(os.open(self.folder + path, os.O_CREAT, 0))

    def pinned(self, path: str) -> str:
        """Returns a file that holds the snapshot's version, with the original's time."""
        if not lexists(copy := self._pinned + path):
            content, mode = self.project.snapshot.files[path]
            os.makedirs(dirname(copy), exist_ok=True)
            with open(os.open(copy, os.O_CREAT | os.O_WRONLY, mode), "wb") as file:
                file.write(content)
            with suppress(OSError):
                if not self.project.is_edited(path):
                    shutil.copystat(path, copy)
        return copy

    def _spare(self, original: str) -> str:
        return f"{self._spares}/{digest_of([original, version_of(original)])}"


def _state(own: str) -> os.stat_result | None:
    """Returns None for a placeholder: an empty file without permissions, or a marked link."""
    try:
        state = os.lstat(own)
    except OSError:
        return None
    if stat.S_ISLNK(state.st_mode):
        return None if os.readlink(own) == PLACEHOLDER else state
    return None if state.st_mode == stat.S_IFREG and not state.st_size else state


def version_of(path: str) -> tuple[int, ...]:
    state = os.lstat(path)
    return state.st_size, state.st_mtime_ns, state.st_ino, state.st_mode


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path

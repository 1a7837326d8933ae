"""An untraced run gets a copy of each folder under `inputs` or `untracked`.

A link to the original would be a way to overwrite it. So each worker makes one copy and moves it
from one run's folder to the next, and what a run has changed stays with that run.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from os.path import dirname, isdir, lexists, realpath

from sweeper.dependencies.zones import is_below
from sweeper.store.files import remove_tree

MOST_BYTES = 16 * 2**30
NO_ROOM = (
    "{path} is too large to copy ({size:.1f} GB), and since runs are not traced here, only a copy "
    "keeps them from changing it. If they may use it in place, list it under shared as well"
)
FOLDER = (0, 0, stat.S_IFDIR)

type Version = tuple[int, int, int]
"""A copy keeps all of these: a size, a time and a mode."""


class TooLarge(Exception):
    pass


class DeclaredCopy:
    def __init__(self, source: str, own: str, spare: str, is_common: Callable[[str], bool]) -> None:
        """The copy is at `own` during a run and at `spare` between runs.

        `is_common` says of a path below the source whether it is left out.
        """
        self._own, self._spare = own, spare
        self._versions = dict(_entries(source, is_common))
        if not lexists(own) and isdir(spare):
            os.makedirs(dirname(own), exist_ok=True)
            shutil.move(spare, own)
            present = self._unchanged(on_change=remove_tree)
        else:  # after an interruption, it holds the run's changes
            os.makedirs(own, exist_ok=True)
            present = {inner for inner, _ in _entries(own, follow=False)}
        missing = [inner for inner in self._versions if inner not in present]
        refuse_too_large(source, sum(self._versions[inner][0] for inner in missing), own)
        for inner in missing:
            if self._versions[inner] == FOLDER:
                os.makedirs(own + inner, exist_ok=True)
            else:  # under another name first, so that a kill leaves no half of a file
                os.rename(shutil.copy2(source + inner, f"{own}/.sweeper-partial"), own + inner)

    def take_back(self) -> None:
        """Leaves in the run's folder only what the run has made or changed."""
        changed: list[str] = []
        self._unchanged(on_change=changed.append)
        if isdir(self._own) and not os.path.islink(self._own):
            remove_tree(self._spare)
            os.makedirs(dirname(self._spare), exist_ok=True)
            shutil.move(self._own, self._spare)
            for path in changed:
                os.makedirs(dirname(path), exist_ok=True)
                shutil.move(self._spare + path.removeprefix(self._own), path)

    def _unchanged(self, on_change: Callable[[str], None]) -> set[str]:
        """Calls `on_change` with the topmost paths that differ from the source."""
        unchanged = {""}
        for inner, version in list(_entries(self._own, follow=False)):
            if self._versions.get(inner) == version:
                unchanged.add(inner)
            elif inner.rpartition("/")[0] in unchanged:
                on_change(self._own + inner)
        return unchanged


def refuse_too_large(path: str, size: int, folder: str) -> None:
    if size > min(MOST_BYTES, shutil.disk_usage(folder).free // 2):
        raise TooLarge(NO_ROOM.format(path=path, size=size / 1e9))


def _entries(
    top: str, is_left_out: Callable[[str], bool] = lambda path: False, follow: bool = True
) -> Iterator[tuple[str, Version]]:
    """Each folder comes before what it holds. Paths start with a slash, from the top."""
    waiting = [] if os.path.islink(top) and not follow else [top]
    while waiting:
        with suppress(OSError), os.scandir(folder := waiting.pop()) as entries:
            for entry in (entry for entry in entries if not is_left_out(entry.path)):
                inner = entry.path.removeprefix(top)
                if entry.is_dir(follow_symlinks=follow):
                    if not (entry.is_symlink() and is_below(realpath(folder), realpath(entry))):
                        yield inner, FOLDER
                        waiting.append(entry.path)
                elif not follow or entry.is_file():
                    state = entry.stat(follow_symlinks=follow)
                    yield inner, (state.st_size, state.st_mtime_ns, state.st_mode)

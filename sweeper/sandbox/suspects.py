"""This finds the user's files from which a run may have resumed."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from os.path import basename, dirname, isfile, lexists, splitext

from sweeper.dependencies.outputs import pattern_of
from sweeper.dependencies.recorder import is_within_any
from sweeper.dependencies.source import CODE, CONFIGS
from sweeper.dependencies.zones import Zone, is_below
from sweeper.sandbox.folder import Folder

STATE_WORDS = re.compile(
    r"checkpoint|ckpt|chkp|(?<![a-z])(snapshot|resume|last|latest|best|epoch|step|iter|state|model"
    r"|weight|save|saved|progress)s?(?![a-z])"
)
WEIGHT_FORMATS = (".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".keras", ".msgpack", ".joblib")
STATE_FORMATS = (
    *WEIGHT_FORMATS,
    ".tar",
    ".bin",
    ".hdf5",
    ".pkl",
    ".pickle",
    ".npz",
    ".npy",
    ".zip",
)
DEPTH = 4
"""A file is hidden with at most this many of the last parts of its path."""
MOST_KINDS = 8
"""A folder holds data if the run read files of more kinds from it, numbers aside."""


@dataclass(frozen=True)
class Suspect:
    """A run may have resumed from this file or folder of the user's."""

    path: str
    read: tuple[str, ...]
    """The run read these files there."""
    hidden: frozenset[str]
    """These are the path and the rest of its series, from which the script would also resume."""
    unnamed: frozenset[str]
    """Only a listing can have led to these checkpoints, so any name would have done."""

    def made_again(self, folder: str) -> dict[str, str]:
        """Maps each file that was read to one like it that a run without it wrote."""
        written: dict[str, str] = {}
        for at, _, names in os.walk(folder):
            for path in (f"{at.removeprefix(folder)}/{name}" for name in sorted(names)):
                is_new = is_within_any(path, self.hidden) or not lexists(path)
                if is_new and isfile(folder + path) and os.path.getsize(folder + path):
                    written |= dict.fromkeys((path, pattern_of(path), _wildcard(path)), path)
        found = {}
        for path in self.read:
            likenesses = (path, pattern_of(path), _wildcard(path) * (path in self.unnamed))
            if like := next(filter(None, map(written.get, likenesses)), None):
                found[path] = like
        return found

    def watch(self, folder: str) -> Callable[[object], bool]:
        """Returns a test, for each report, of whether the run without it has shown enough."""
        due = 0.0

        def has_written(_: object) -> bool:
            nonlocal due
            if (start := time.monotonic()) >= due:
                with suppress(OSError):  # the run goes on changing its folder
                    if self.made_again(folder):
                        return True
                due = start + 20 * (time.monotonic() - start)
            return False

        return has_written


def suspects_in(folder: Folder, arguments: str) -> Iterator[Suspect]:
    """A folder comes before what it holds, since a script may refuse one that is half there."""
    project, listed = folder.project, folder.listed()
    below, kinds = defaultdict[str, list[str]](list), defaultdict[str, set[str]](set)
    paths: dict[str, str] = {}
    for file, path in _possible_checkpoints(folder):
        below[pattern := pattern_of(path)].append(file)
        kinds[dirname(path)].add(pattern)
        paths.setdefault(pattern, path)
    sources = filter(_is_source, folder.recorder.paths_read if paths else ())
    text = arguments + os.fsdecode(b" ".join(map(project.content, sources)))
    names = set(re.findall(r"[\w.=+-]+", text))
    for pattern, path in sorted(paths.items()):
        above = dirname(path)
        if above in project.folders or len(kinds[above]) <= MOST_KINDS:
            series = (f"{above}/{name}" for name in project.names_in(above))
            hidden = frozenset(own for own in series if pattern_of(own) == pattern)
            read = tuple(sorted(below[pattern]))
            found = (own for own in read if dirname(own) in listed and basename(own) not in names)
            unnamed = (own for own in found if is_named_as_state(own, path))
            yield Suspect(path, read, hidden, frozenset(unnamed))


def is_named_as_state(file: str, top: str) -> bool:
    """Tells whether a file's path below `top` looks like that of a checkpoint."""
    words = STATE_WORDS.search(file.removeprefix(dirname(top)).lower())
    return bool(words) or file.endswith(WEIGHT_FORMATS)


def _possible_checkpoints(folder: Folder) -> Iterator[tuple[str, str]]:
    """Yields each file that was read with a path to hide: the file, or a folder above it.

    Names and places only choose what is worth a second start. None of them is evidence.
    """
    project, outputs = folder.project, folder.output_paths()
    output_patterns = set(map(pattern_of, outputs))
    output_folders = (outputs | set(map(dirname, outputs))).difference(project.folders)

    read = folder.files_read()
    read_of_series = Counter(map(pattern_of, {*read, *map(dirname, read)}))

    @cache
    def series_in(above: str) -> Counter[str]:
        return Counter(pattern_of(f"{above}/{name}") for name in project.names_in(above))

    def is_telling(path: str, was_sought: bool) -> bool:
        if STATE_WORDS.search(basename(path).lower()):
            return True
        may_be_state = dirname(path) in output_folders or path.endswith(STATE_FORMATS)
        if read_of_series[pattern := pattern_of(path)] == 1 and was_sought:
            may_be_state |= series_in(dirname(path))[pattern] > 1  # as if it took the latest
        return (was_sought and may_be_state) or pattern in output_patterns

    @cache
    def upwards(
        path: str, was_sought: bool, depth: int = DEPTH, has_told: bool = False
    ) -> list[str]:
        if not depth or any(is_below(own, path.rstrip("/")) for own in project.folders):
            return []
        has_told = has_told or is_telling(path, was_sought)
        return [path] * has_told + upwards(dirname(path), was_sought, depth - 1, has_told)

    for file, was_sought in read.items():
        if not (_is_source(file) or file in folder.given or project.zones.of(file) is Zone.SHARED):
            yield from ((file, path) for path in upwards(file, was_sought))


def _is_source(path: str) -> bool:
    """JSON may be a config or a training's state."""
    return path.endswith(CODE + CONFIGS) and not path.endswith(".json")


def _wildcard(path: str) -> str:
    return f"{pattern_of(dirname(path))}/*{splitext(path)[1]}"

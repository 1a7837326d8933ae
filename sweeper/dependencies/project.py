"""A `Project` is a study's files as its runs find them. Workers record dependencies from this view,
and the driver checks their records against it."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib.machinery import all_suffixes
from os.path import exists, isdir, normpath, realpath, relpath
from typing import Any

from sweeper.dependencies.outputs import pattern_of
from sweeper.dependencies.snapshot import LARGEST_FILE, Snapshot, take_snapshot
from sweeper.dependencies.source import CODE, CONFIGS, digest_for
from sweeper.dependencies.variables import named_in
from sweeper.dependencies.zones import Zone, Zones, is_below
from sweeper.store.content import bytes_digest, digest_of, file_digest
from sweeper.store.manifest import Kind, Manifest
from sweeper.store.runs import is_made_by_sweeper

ABSENT, FILE, FOLDER = "absent", "file", "folder"
TRAINER = "{trainer}"
"""This prefix marks a path that was reached from the trainer's folder, not from the workdir."""
MOST_SCANNED = 2000
"""At most this many files of a manifest are searched for environment variables."""


@dataclass(kw_only=True)
class Project:
    """Paths are absolute and hold no symbolic link."""

    workdir: str
    root: str
    """The trainer is imported from this folder."""
    folders: tuple[str, ...]
    """These are the trainer's folder and the workdir."""
    repository: str | None = None
    """The git repository around the workdir is part of the project too."""
    results: str
    study_files: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()
    absolute: tuple[str, ...] = ()
    """The study gives these inputs and untracked paths as absolute ones."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """This holds a digest of each environment variable that may count."""
    study_text: str = ""
    """The command and the config's values may name variables too."""
    snapshot: Snapshot = field(default_factory=Snapshot)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached zones, which differ on another node."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def zones(self) -> Zones:
        return Zones(self._all_folders, self.shared, self.results)

    def take_snapshot(self, modules: Iterable[str]) -> None:
        def belongs(path: str) -> bool:
            is_left_out = path == self.results or path in self.untracked
            return not is_left_out and self.zones.of(path) is Zone.PROJECT

        counted = (path for path in modules if self.zones.of(path) is not Zone.EXEMPT)
        self.snapshot = take_snapshot(self._all_folders, counted, belongs)
        self.snapshot.add_name(self.results)  # which may not be there yet

    def name_of(self, path: str, from_workdir: bool) -> str:
        """Returns a manifest's name for a path, which stays valid if the project moves."""
        if not from_workdir and is_below(path, self.root):
            return TRAINER + path[len(self.root) :]
        if is_below(path, self.workdir):
            return path[len(self.workdir) + 1 :] or "."
        return relpath(path or "/", self.workdir) if from_workdir else path

    def path_of(self, name: str) -> str:
        if name.startswith(TRAINER):
            return self.root + name[len(TRAINER) :]
        return name if name[:1] in ("/", "") else normpath(f"{self.workdir}/{name}").rstrip("/")

    def is_new(self, path: str) -> bool:
        """Tells whether the path has come into the project since the launch."""
        return self.snapshot.lacks(path) and self.zones.of(path) is Zone.PROJECT

    def is_edited(self, path: str) -> bool:
        """Tells whether the file on disk differs from the snapshot's."""
        if (pinned := self.snapshot.files.get(path)) is None:
            return False
        try:
            with open(path, "rb") as file:
                return file.read(len(pinned.content) + 1) != pinned.content
        except OSError:
            return True

    def kind(self, path: str) -> str:
        if path in self.snapshot.files:
            return FILE
        if path in self.snapshot.folders:
            return FOLDER
        if self.is_new(path) or not exists(path or "/"):
            return ABSENT
        return FOLDER if isdir(path or "/") else FILE

    def names_in(self, folder: str) -> set[str]:
        """Lists a folder without what sweeper made there, which a fresh copy would not have."""
        names = set(self.snapshot.folders.get(folder, ()))
        if folder not in self.snapshot.complete and not self.is_new(folder):
            with suppress(OSError):
                names.update(os.listdir(folder or "/"))
        for above, _, name in (path.rpartition("/") for path in self.shared):
            if above == folder and exists(f"{above}/{name}"):
                names.add(name)
        if folder == self.results:
            return {name for name in names if not is_made_by_sweeper(f"{folder}/{name}")}
        above, _, name = self.results.rpartition("/")
        return names - {name} if folder == above and not self.names_in(self.results) else names

    def content(self, path: str, limit: int = LARGEST_FILE) -> bytes:
        """A file that is missing or larger than the limit is empty."""
        if pinned := self.snapshot.files.get(path):
            return pinned.content
        with suppress(OSError):
            if os.stat(path).st_size <= limit:
                with open(path, "rb") as file:
                    return file.read()
        return b""

    def value(self, kind: Kind, path: str) -> str:
        """Returns what a run finds at a path, in the form in which a manifest holds it."""
        try:
            match kind:
                case "files":
                    return self._digest(path)
                case "lookups":
                    return self.kind(path)
                case "links":
                    return os.readlink(path)
                case "downloads":
                    return ABSENT if self.kind(path) == ABSENT else tree_digest(path)
            return self.listing(path) if self.kind(path) == FOLDER else ABSENT
        except OSError:
            return ABSENT

    def listing(self, folder: str, outputs: Collection[str] = ()) -> str:
        """Returns a digest of a folder's names, and the output patterns that it leaves out."""
        left_out = {*self.shared, *self.untracked, f"{folder}/__pycache__"}
        names = [name for name in self.names_in(folder) if f"{folder}/{name}" not in left_out]
        if outputs:
            names = [name for name in names if pattern_of(name) not in outputs]
        return "/".join([digest_of(sorted(names))[:16], *sorted(outputs)])

    def modules_in(self, folder: str, names: set[str]) -> list[str]:
        """Lists the files in the folder from which Python would import one of these names."""
        suffixes, entries = tuple(all_suffixes()), self.names_in(folder)
        files = [
            own for own in entries if own.endswith(suffixes) and own.partition(".")[0] in names
        ]
        packages = (f"{name}/__init__.py" for name in entries & names)
        return sorted([*files, *(own for own in packages if self.kind(f"{folder}/{own}") == FILE)])

    def variables_named(self, paths: Iterable[str], among: Iterable[str]) -> set[str]:
        """Finds the variables that the study names, or the code and configs among these files."""
        candidates = frozenset(among)
        texts = (p for p in paths if p.endswith(CODE + CONFIGS) or "." not in p.rpartition("/")[2])
        found = named_in(self.study_text.encode(errors="replace"), False, candidates)
        for path in sorted(texts, key=lambda path: (not path.endswith(CODE), path))[:MOST_SCANNED]:
            content = self.content(path)
            if (key := (hash(content), candidates)) not in self._named:
                is_text = b"\0" not in content
                self._named[key] = named_in(content * is_text, path.endswith(".py"), candidates)
            found |= self._named[key]
        return found

    def changes(
        self, manifest: Manifest, locate: Callable[[str], str] = str
    ) -> Iterator[tuple[str, str]]:
        """Yields the kind and the name of each dependency that has changed."""
        for kind, entries in manifest.paths.items():
            for name, then in entries.items():
                if self.is_tracked(path := self.path_of(name)):
                    found = {self._value_like(then, kind, locate(path))}
                    if manifest.root != self.root and name.startswith("/"):
                        # The trainer may have found it from its own folder, which has moved.
                        moved = normpath(f"{self.root}/{relpath(name, manifest.root)}")
                        found = (found | {self._value_like(then, kind, moved)}) - {ABSENT} or found
                    if kind == "downloads" or self.zones.of(path) is Zone.SHARED:
                        found.discard(ABSENT)  # a run would fetch it again
                    if found - {then}:
                        yield kind, name
        imported = set(manifest.imported)
        for name, modules in manifest.modules.items():
            for new in set(self.modules_in(self.path_of(name), imported)).difference(modules):
                yield "modules", f"{name}/{new}".removeprefix("./")
        for name, then in manifest.search_paths.items():
            if self.search(name) not in (then, ABSENT):
                yield "variables", "$" + name.partition(":")[0]
        named = self.variables_named(map(self.path_of, manifest.files), self.variables)
        for name in sorted(named | manifest.variables.keys()):
            if self.variables.get(name) != manifest.variables.get(name):
                yield "variables", f"${name}"

    def search(self, query: str) -> str:
        """For VARIABLE:NAME, returns the first entry of that search path which holds the name."""
        variable, _, name = query.partition(":")
        for entry in self.search_path(variable):
            if self.kind(f"{entry}/{name}") != ABSENT:
                return self.name_of(entry, from_workdir=is_below(entry, self.workdir))
        return ABSENT

    def search_path(self, variable: str) -> list[str]:
        entries = os.environ.get(variable, "").split(os.pathsep)
        return [realpath(os.path.join(self.workdir, entry)) for entry in entries if entry]

    def is_tracked(self, path: str) -> bool:
        return not any(is_below(path, folder) for folder in self.untracked)

    @property
    def _all_folders(self) -> list[str]:
        return [*self.folders, *filter(None, [self.repository])]

    @cached_property
    def _named(self) -> dict[tuple[int, frozenset[str]], set[str]]:
        return {}

    def _value_like(self, then: str, kind: Kind, path: str) -> str:
        outputs = then.split("/")[1:] if kind == "listings" else ()
        return self.listing(path, outputs) if outputs else self.value(kind, path)

    def _digest(self, path: str) -> str:
        of_bytes = digest_for(path)
        if self.is_edited(path):
            return (of_bytes or bytes_digest)(self.snapshot.files[path].content)[:32]
        return ABSENT if self.is_new(path) else file_digest(path, of_bytes)[:32]


def tree_digest(path: str) -> str:
    """Returns a digest of a file's bytes, or of the names and bytes of all below a folder."""
    if not isdir(path):
        return file_digest(path)[:32]
    files = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    return digest_of({file[len(path) :]: file_digest(file) for file in files if exists(file)})[:32]


def shown(name: str) -> str:
    """Turns a manifest's name for a path into the one that a message shows."""
    return name.removeprefix(TRAINER).lstrip("/") or "." if name.startswith(TRAINER) else name


def changed_names(changes: list[tuple[str, str]]) -> list[str]:
    names = (shown(name) + "/" * (kind == "listings") for kind, name in changes)
    return sorted(set(names), key=lambda name: (name.endswith("/"), name))

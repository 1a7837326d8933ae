"""The recorder turns a run's file accesses into its manifest."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from os.path import dirname

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.outputs import is_log_folder, pattern_of
from sweeper.dependencies.packages import installed_in, versions
from sweeper.dependencies.project import ABSENT, FOLDER, Project
from sweeper.dependencies.zones import Zone, is_below
from sweeper.store.manifest import KINDS, Kind, Manifest

UNSTABLE = "changed while it was read"
"""This digest marks a file of which the run may have seen two versions. Nothing equals it."""


class Recorder:
    def __init__(
        self,
        project: Project,
        journal: Journal,
        unrecorded: Iterable[str] = (),
        places: Mapping[str, str] | None = None,
    ) -> None:
        """`unrecorded` are paths that need no entry, as inputs that count through the run's key."""
        self.project, self.journal = project, journal
        self._unrecorded = tuple(f"{path}/" for path in (*unrecorded, *project.untracked))
        self.paths_read = {project.path_of(name): name for name in journal["files"]}
        self.installed: set[str] = set()
        """This holds at least one file of each installed package that the run used."""
        self.libraries: set[str] = set()
        self.places = places or {}
        """This says where this node has the data that it was sent."""
        self._began = date.today()
        if not journal["environment"]:
            for name, digest in {"": "", **project.variables}.items():
                journal.add("environment", name, digest)
        for folder in project.search_path("PYTHONPATH"):
            self._find_packages(folder)

    def add(self, kind: Kind, path: str, from_workdir: bool, place: str | None = None) -> None:
        """`place` is where this node has the file, if it was sent here."""
        project = self.project
        if (kind == "files" and path in self.paths_read) or not self.counts(path):
            return
        name, zone = project.name_of(path, from_workdir), project.zones.of(path)
        if self.journal[kind].get(name) and (kind != "lookups" or zone is Zone.PROJECT):
            return
        value = project.value(kind, place or path)
        if kind == "lookups" and (zone is Zone.SHARED or (value, zone) == (FOLDER, Zone.OUTSIDE)):
            return
        self.journal.add(kind, name, value)
        if kind == "files":
            self.paths_read[path] = name

    def add_import_folder(self, folder: str, from_workdir: bool) -> None:
        """Python lists each folder on its path, but only the names that it imports matter."""
        if self.counts(folder):
            self.journal.add("import folders", self.project.name_of(folder, from_workdir))
            self._find_packages(folder)

    def retract_listing(self, folder: str, from_workdir: bool) -> None:
        if self.project.zones.of(folder) is not Zone.EXEMPT:
            self.journal.add("listings", self.project.name_of(folder, from_workdir), "")
            self.add_import_folder(folder, from_workdir)

    def adopt(self, manifest: Manifest) -> None:
        """Adds the dependencies of work that the run builds on, such as a checkpoint."""
        for kind, entries in manifest.paths.items():
            for name, value in entries.items():
                self.journal.add(kind, name, self.journal[kind].get(name) or value)
        self.paths_read |= {self.project.path_of(name): name for name in manifest.files}
        for name in manifest.modules:
            self.journal.add("import folders", name)
        for name in manifest.imported:
            self.journal.add("imported", name)

    def is_current(self, manifest: Manifest) -> bool:
        def locate(path: str) -> str:
            sent = (at + path[len(own) :] for own, at in self.places.items() if is_below(path, own))
            return next(sent, path)

        return not any(self.project.changes(manifest, locate))

    def leave_out(self, path: str) -> None:
        self._unrecorded += (f"{path}/",)

    def follow(self, earlier: Recorder) -> None:
        self.adopt(earlier.manifest())
        self.installed |= earlier.installed
        self.libraries |= earlier.libraries
        self.journal["python"].update(earlier.journal["python"])

    def digest_read(self, path: str) -> str | None:
        return self.journal["files"].get(self.paths_read.get(path, ""))

    def check_unchanged(self) -> None:
        """Marks the files that changed after the run had opened them."""
        for path, name in self.paths_read.items():
            if path not in self.project.snapshot.files and not self._is_written(path):
                now = self.project.value("files", path)
                if now not in (self.journal["files"][name], ABSENT):
                    self.journal.add("files", name, UNSTABLE)

    def manifest(self, unused: Collection[str] = ()) -> Manifest:
        """`unused` are files that were read to no effect."""
        project, journal = self.project, self.journal
        outputs = self._output_patterns()
        paths = {kind: dict(self._entries(kind, unused, outputs)) for kind in KINDS}
        files = [project.path_of(name) for name in paths["files"]]
        imported = set(journal["imported"])
        environment = journal["environment"]
        named = project.variables_named(files, environment.keys() - {""})
        manifest = Manifest(
            **paths,  # type: ignore[arg-type]
            imported=sorted(imported),
            modules={
                name: project.modules_in(project.path_of(name), imported)
                for name in journal["import folders"]
            },
            search_paths={query: project.search(query) for query in self._searches(files)},
            variables={name: environment[name] for name in named},
        )
        is_movable = not any(name.startswith("/") for own in paths.values() for name in own)
        return manifest if is_movable else replace(manifest, root=project.root)

    def packages(self) -> dict[str, str]:
        return versions(self.installed, self.libraries)

    def read_back(self, when: str) -> list[str]:
        """Lists the files that the run wrote and then read, which might have been the user's.

        Those in a log folder are not among them, since the next training would take another.
        """
        if not (paths := [*self.journal[when]]):
            return []
        made, logs = self.journal["created"], set[str]()
        series = Counter(map(pattern_of, made))
        for path in {own for file in paths for own in _folders_in(dirname(file), made)}:
            beside = self.project.names_in(dirname(path))
            if series[pattern_of(path)] == 1 and is_log_folder(path, beside, self._began):
                logs.add(path)
        return [path for path in paths if not is_within_any(path, logs)]

    def _output_patterns(self) -> dict[str, set[str]]:
        """Returns, by folder, the patterns of the names that the run made and never read.

        A script lists such names to choose the next, or to resume, and its result is right
        whichever of them a training by hand adds or removes.
        """
        made, patterns = self.journal["created"], defaultdict[str, set[str]](set)
        for path in made:
            if (above := dirname(path)) not in made:
                patterns[above].add(pattern_of(path.rpartition("/")[2]))
        if patterns:
            own = (*self.read_back("read back"), *self.read_back("read back later"))
            for path in (*self.paths_read, *own):
                while path:
                    path, _, name = path.rpartition("/")
                    if path in patterns:
                        patterns[path].discard(pattern_of(name))
        return {folder: own for folder, own in patterns.items() if own}

    def _entries(
        self, kind: Kind, unused: Collection[str], outputs: Mapping[str, set[str]]
    ) -> Iterator[tuple[str, str]]:
        """Yields the journal's entries, less those that concern only the run's own output."""
        made, read = self.journal["created"], self.journal["files"]
        added_to = {path.rpartition("/")[0] for path in self.journal["written in place"]}
        for name, value in self.journal[kind].items():
            path = self.project.path_of(name)
            if kind == "files":
                counts = path not in unused and not self._is_written(path)
            elif kind == "lookups":
                counts = not (name in read or path in unused or is_within_any(path, made))
                counts = counts and not (value == FOLDER and _is_for_output(path, outputs))
            else:
                counts = kind != "listings" or not (path in added_to or path in made)
                if kind == "listings" and path in outputs and value == self.project.listing(path):
                    value = self.project.listing(path, outputs[path])
            if counts and value:
                yield name, value

    def _searches(self, files: list[str]) -> set[str]:
        return {
            f"{variable}:{path[len(entry) + 1 :].partition('/')[0]}"
            for variable in ("PATH", "PYTHONPATH")
            for entry in self.project.search_path(variable)
            for path in files
            if is_below(path, entry)
        }

    def counts(self, path: str) -> bool:
        inside = f"{path}/"
        return not (inside.startswith(self._unrecorded) or "/.git/" in inside)

    def _is_written(self, path: str) -> bool:
        """Tells whether runs share and change the file, as they may a database."""
        return path in self.journal["written in place"] and path not in self.journal["created"]

    def _find_packages(self, folder: str) -> None:
        if folder not in self.libraries and (tops := installed_in(folder)):
            self.libraries.add(folder)
            metadata = [n for n in self.project.names_in(folder) if n.endswith(".dist-info")]
            self.project.zones.exempt(f"{folder}/{name}" for name in (*tops, *metadata))


def _folders_in(path: str, made: Collection[str]) -> Iterator[str]:
    while path in made:
        yield path
        path = dirname(path)


def _is_for_output(path: str, outputs: Mapping[str, set[str]]) -> bool:
    """Tells whether the run's output goes into the folder, or into another of its series."""
    above, _, name = path.rpartition("/")
    return pattern_of(name) in outputs.get(above, ()) or any(is_below(own, path) for own in outputs)


def is_within_any(path: str, paths: Mapping[str, object] | Collection[str]) -> bool:
    """Tells whether the path, or a folder that holds it, is among the paths."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)

"""This handles a run's system calls: it redirects their paths, and records what they read."""

import ctypes
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from os.path import dirname, isdir, isfile, islink, lexists, realpath
from typing import NamedTuple

from platformdirs import user_cache_dir

from sweeper.dependencies.recorder import Recorder, is_within_any
from sweeper.dependencies.zones import INSTALLED, Zone, is_below
from sweeper.sandbox.datasets_cache import DatasetsCache
from sweeper.sandbox.hook.sitecustomize import PREFIX
from sweeper.sandbox.outside import OutsideFiles, Writer
from sweeper.sandbox.overlay import Overlay
from sweeper.sandbox.syscalls import AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, Op, Syscall
from sweeper.store.content import bytes_digest
from sweeper.store.manifest import Kind

WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
MEASURING_PROGRAMS = ("make", "gmake", "ninja", "cmake", "stat", "du")
"""What these do depends on the sizes or the times of the files that they look up."""
FOREIGN_FILE = (
    "it reads {path}, which another run of this study wrote. Give each run its own file, by a "
    "relative path or in {{dir}}. If it is the same for every run, as a download is, list it or "
    "its folder under shared"
)


class Target(NamedTuple):
    path: str
    zone: Zone
    is_relative: bool
    """It was reached from the working folder, so what is written there is the run's own."""
    from_workdir: bool
    """This is the same, unless a link to an absolute path lay on the way."""


class Access:
    def __init__(
        self,
        overlay: Overlay,
        recorder: Recorder,
        outside: OutsideFiles,
        writer: Writer,
        datasets: DatasetsCache,
    ) -> None:
        self._datasets = datasets
        self.overlay, self.recorder, self.outside, self.writer = overlay, recorder, outside, writer
        self.journal, self.project = recorder.journal, recorder.project
        self.problem: str | None = None
        """This says why the run's result cannot be trusted."""
        self.has_reported = False
        self._bytecode = realpath(f"{user_cache_dir('sweeper')}/bytecode")
        self._temporary = realpath(tempfile.gettempdir())
        self._exempt: dict[str, bool] = {}
        self._plain_folders: set[str] = set()
        """These were looked up before, as `realpath` does with every folder above a file."""
        self._listed_at_start: dict[int, list[Target]] = {}
        self._programs: dict[int, str] = {}
        self._looked_up: dict[str, Target] = {}
        self._by_inode: dict[str, Target] = {}
        """Files move here from `_looked_up` once the run has used the size or time of any."""
        self._opens_since_import: dict[int, int] = {}
        self._thread = 0
        self._handlers: dict[Op, Callable[..., str | list[str]]] = {
            Op.LOOK: self._look,
            Op.OPEN: self._open,
            Op.EXECUTE: self._execute,
            Op.ENTER: self._enter,
            Op.CREATE: self._create,
            Op.CHANGE: self._change,
            Op.REMOVE: self._remove,
            Op.RENAME: self._rename,
            Op.LINK: self._link,
        }

    def __call__(
        self, thread: int, call: Syscall, arguments: list[int], paths: list[str]
    ) -> list[str] | None:
        self._thread, op = thread, call.op
        if op is Op.LIST:
            self._list(ctypes.c_int(arguments[0]).value)
            return None
        flags = call.fixed_flags if call.flags is None else arguments[call.flags]
        if op is Op.OPEN and thread in self._opens_since_import:
            self._opens_since_import[thread] += 1
        elif op is Op.EXECUTE:
            self._programs.pop(thread, None)
            self._listed_at_start[thread] = []
        if not all(paths) or (len(paths) == 1 and self._passes(paths[0], op, flags)):
            return None

        if op is not Op.LOOK:
            if op is not Op.OPEN or flags & (WRITING | os.O_CREAT):
                self._plain_folders.clear()
        elif paths[0] in self._plain_folders:
            return None

        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        not_to = (flags & os.O_NOFOLLOW or is_exclusive) if op is Op.OPEN else 0
        follows = call.follows and not (not_to if op is Op.OPEN else flags & AT_SYMLINK_NOFOLLOW)
        starts = [
            ctypes.c_int(arguments[at - 1]).value if call.at else AT_FDCWD for at in call.paths
        ]
        wholes = [self._absolute(*each) for each in zip(paths, starts, strict=True)]
        targets = [self._target(whole, follows or whole.endswith("/")) for whole in wholes]
        found = self._pyc(targets) or self._handlers[op](*targets, flags)
        places = [found] if isinstance(found, str) else found
        places = [
            place + "/" * path.endswith("/") for place, path in zip(places, paths, strict=True)
        ]
        if op is Op.LOOK and targets[0].zone is not Zone.EXEMPT and isfile(places[0]):
            self._datasets.note_file(paths[0], self.overlay.unalias(paths[0])[1])
        if op is Op.LOOK and places == paths and not islink(paths[0]) and isdir(paths[0]):
            self._plain_folders.add(paths[0])
        return None if places == wholes else places

    def _passes(self, path: str, op: Op, flags: int) -> bool:
        """Answers most calls at once, since most are for Python's installed packages."""
        if path[0] != "/" or "/.." in path:
            return False
        if path.startswith(PREFIX):
            self._on_message(*path.removeprefix(PREFIX).split("/", 1))
            return True
        folder = path.rpartition("/")[0]
        if (is_exempt := self._exempt.get(folder)) is None:
            zones, real = self.project.zones, realpath(folder or "/")
            is_exempt = folder.startswith(("/proc", "/dev/fd")) or (
                self.overlay.unalias(folder)[0] == folder and zones.of(real) is Zone.EXEMPT
            )
            self._exempt[folder] = is_exempt = is_exempt and not is_below(self.project.root, folder)
        if is_exempt and op is Op.OPEN:
            self._use_exempt(path, flags)
        elif is_exempt and op is Op.CREATE:
            self._datasets.note_new_folder(path)
        return is_exempt

    def _on_message(self, kind: str, text: str = "") -> None:
        if kind == "listing":
            self._opens_since_import[self._thread] = 0
        elif kind == "import":
            self.journal.add("imported", text)
        elif kind == "measured":
            while self._looked_up:
                found, target = self._looked_up.popitem()
                with suppress(OSError):
                    state = os.stat(found)
                    self._by_inode[f"{state.st_dev}/{state.st_ino}"] = target
            if measured := self._by_inode.pop(text, None):
                self._measure(measured)
        elif kind == "python":
            self.journal.add("python", "", text)
            # What it listed as it started, before it could say so, was on its import path.
            for target in self._listed_at_start.pop(self._thread, ()):
                self.recorder.retract_listing(target.path, target.from_workdir)

    def _absolute(self, path: str, start: int) -> str:
        if path[0] == "/":
            return path
        place = "cwd" if start == AT_FDCWD else f"fd/{start}"
        return f"{os.readlink(f'/proc/{self._thread}/{place}').rstrip('/')}/{path}"

    def _target(self, whole: str, follow: bool) -> Target:
        original, is_relative = self.overlay.unalias(whole)
        path, links = self.overlay.resolve(original, follow)
        from_workdir = is_relative
        for link in links:
            if (found := self.overlay.find(link)) == link and self._zone(link) is not Zone.EXEMPT:
                self._record("links", Target(link, Zone.PROJECT, is_relative, from_workdir))
            from_workdir = from_workdir and not os.readlink(found or link).startswith("/")
        zone = self._zone(path)
        if zone is Zone.EXEMPT and is_relative and is_within_any(path, self.journal["created"]):
            zone = Zone.PROJECT  # an environment that the run itself is making
        return Target(path, zone, is_relative, from_workdir)

    def _zone(self, path: str) -> Zone:
        return self.project.zones.of(path)

    def _find(self, target: Target) -> str | None:
        is_common = target.zone in (Zone.EXEMPT, Zone.SHARED)
        if is_common and not is_within_any(target.path, self.overlay.moved):
            return target.path if lexists(target.path) else None
        return self.overlay.find(target.path)

    def _missing(self, target: Target) -> str:
        self._record("lookups", target)
        return self.overlay.nowhere(target.path)

    def _record(self, kind: Kind, target: Target) -> None:
        if target.zone is Zone.EXEMPT:
            return
        if not target.is_relative and kind == "lookups" and self._leads_to_own(target.path):
            return
        is_moved = is_within_any(target.path, self.overlay.moved)
        # Loggers ask git for the state of the whole repository, which no result depends on.
        if self._program() != "git":
            place = self.overlay.original(target.path) if is_moved else None
            self.recorder.add(kind, target.path, target.from_workdir, place)
            if kind == "files" and target.path in self.journal["only measured"]:
                self.journal.add("only measured", target.path, "")

    def _leads_to_own(self, path: str) -> bool:
        """`realpath` looks up each folder above the run's own, and the results may move."""
        return is_below(self.overlay.folder, path)

    def _program(self) -> str:
        if self._thread not in self._programs:
            with open(f"/proc/{self._thread}/comm", "rb") as name:
                self._programs[self._thread] = os.fsdecode(name.read()).rstrip("\n")
        return self._programs[self._thread]

    def _measure(self, target: Target) -> None:
        """A file whose size or time is used counts as read: it may be the key to a cache."""
        path = target.path
        is_output = path in self.journal["written in place"] or self.outside.writer_of(path)
        if not (is_output or path in self.recorder.paths_read or path in self.project.study_files):
            self._record("files", target)
            self.journal.add("only measured", path, "yes")

    def _look(self, target: Target, _: int = 0) -> str:
        if (found := self._find(target)) is None:
            return self._missing(target)
        if not self.overlay.is_own(found) or isdir(found):
            self._record("links" if islink(found) else "lookups", target)
            if target.zone is not Zone.EXEMPT and not islink(found) and isfile(found):
                if self._program() in MEASURING_PROGRAMS:
                    self._measure(target)
                else:
                    self._looked_up[found] = target
        return found

    def _execute(self, target: Target, _: int) -> str:
        self._open(target, os.O_RDONLY)
        return self._find(target) or self.overlay.nowhere(target.path)

    def _enter(self, target: Target, _: int) -> str:
        found = self._look(target)
        is_own = target.zone is Zone.PROJECT or (target.is_relative and target.zone is Zone.OUTSIDE)
        return self.overlay.own_folder(target.path) if is_own and isdir(found) else found

    def _open(self, target: Target, flags: int) -> str:
        if target.zone is Zone.EXEMPT:
            self._use_exempt(target.path, flags)
        found = self._find(target)
        if flags & os.O_APPEND and not target.is_relative and self.outside.writer_of(target.path):
            found = target.path if lexists(target.path) else None  # whatever the snapshot holds
        if found is None:
            return self._new(target, flags) if flags & os.O_CREAT else self._missing(target)
        if flags & os.O_PATH or not isfile(found) or islink(found) or flags & os.O_EXCL:
            if self.overlay.is_own(found) and isdir(found):
                self.overlay.fill(target.path, only_modules=self._is_importing())
            return self._look(target)
        if not flags & (os.O_WRONLY | os.O_TRUNC):
            self._read(target, found)
        if not flags & WRITING:
            return self._for_reading(target, found)
        if self._writes_in_place(target, found, flags):
            return found
        return self.overlay.take(target.path, content=not flags & os.O_TRUNC)

    def _for_reading(self, target: Target, found: str) -> str:
        """The snapshot's copy is read, since the original may be edited at any moment."""
        is_pinned = found == target.path and found in self.project.snapshot.files
        is_live = target.zone is not Zone.PROJECT or self.outside.writer_of(found)
        return self.overlay.pinned(found) if is_pinned and not is_live else found

    def _read(self, target: Target, found: str) -> None:
        path, journal = target.path, self.journal
        if self.overlay.is_own(found):
            if origin := journal["copied"].get(path):
                self._record("files", target._replace(path=origin))
            else:
                journal.add("read back later" if self.has_reported else "read back", path)
        elif target.zone is Zone.SHARED:
            if not (path in journal["written in place"] and path.startswith("/dev/shm/")):
                self._record("files", target)
        elif target.zone is not Zone.EXEMPT:
            writer = self.outside.writer_of(path) if found == path else None
            if writer is None or writer.study != self.writer.study:
                if path not in journal["written in place"] or path not in journal["created"]:
                    self._record("files", target)
            elif writer != self.writer and os.stat(found).st_size and self.recorder.counts(path):
                self.problem = FOREIGN_FILE.format(path=path)
                raise PermissionError(errno.EACCES, self.problem)

    def _list(self, descriptor: int) -> None:
        with suppress(FileNotFoundError):  # no such descriptor
            folder = os.readlink(f"/proc/{self._thread}/fd/{descriptor}").rstrip("/")
            path, is_relative = self.overlay.unalias(folder)
            target = Target(path, self._zone(path), is_relative, is_relative)
            if not self._is_importing():
                is_new = not self.journal["listings"].get(self.project.name_of(path, is_relative))
                self._record("listings", target)
                if is_new and self._thread in self._listed_at_start:
                    self._listed_at_start[self._thread].append(target)
            elif target.zone is not Zone.EXEMPT:
                self.recorder.add_import_folder(path, is_relative)

    def _is_importing(self) -> bool:
        """Tells whether the folder that the thread opened last is on Python's import path."""
        return self._opens_since_import.get(self._thread) == 1

    def _create(self, target: Target, _: int) -> str:
        if found := self._find(target):
            self.journal.add("found in place", target.path)
        return found or self._new(target, os.O_DIRECTORY)

    def _change(self, target: Target, _: int) -> str:
        if (found := self._find(target)) is None:
            return self._missing(target)
        return found if self._writes_in_place(target, found) else self.overlay.take(target.path)

    def _remove(self, target: Target, flags: int) -> str:
        self.overlay.forget_links()
        if (found := self._find(target)) is None:
            return self._missing(target)
        if self._writes_in_place(target, found):
            return found
        own = self.overlay.placeholder_for(target.path)
        is_folder = stat.S_ISDIR(os.lstat(own).st_mode)
        if is_folder == bool(flags & AT_REMOVEDIR) and not (is_folder and os.listdir(own)):
            self.overlay.hide(target.path)
            self._forget_origin(target.path)
        return own

    def _rename(self, old: Target, new: Target, _: int) -> list[str]:
        overlay = self.overlay
        overlay.forget_links()
        if (source := self._find(old)) is None:
            return [self._missing(old), overlay.folder + new.path]
        if (place := self._find(new)) is None:
            place = self._new(new, os.O_DIRECTORY * isdir(source))
        elif not self._writes_in_place(new, place):
            place = overlay.placeholder_for(new.path)
            self.journal.add("replaced", new.path)
            self._forget_origin(new.path)
        if not self._writes_in_place(old, source):
            source = overlay.take_whole(old.path)
            overlay.hide(old.path)
            self._inherit_origins(old.path, new.path)
        elif overlay.is_own(place) and os.lstat(source).st_dev != os.stat(overlay.folder).st_dev:
            source = shutil.move(source, f"{overlay.folder}/.sweeper-moved")
        if not overlay.is_own(place) and new.zone is Zone.OUTSIDE:
            for folder, _folders, names in os.walk(source):
                for name in names:
                    self.outside.note(f"{new.path}{folder[len(source) :]}/{name}", self.writer)
        return [source, place]

    def _link(self, old: Target, new: Target, flags: int) -> list[str]:
        """A hard link to an original would be a way to write to it."""
        source = self._change(old, flags)
        self._inherit_origins(old.path, new.path)
        return [source, self._find(new) or self._new(new, 0)]

    def _new(self, target: Target, flags: int) -> str:
        self.overlay.forget_links()
        if self._writes_in_place(target, None, flags):
            if target.zone is not Zone.EXEMPT:
                self.journal.add("created", target.path)
            return target.path
        return self.overlay.create(target.path)

    def _writes_in_place(self, target: Target, found: str | None, flags: int = 0) -> bool:
        """Tells whether a change goes to the real path, and not to the run's own folder."""
        path, zone = target.path, target.zone
        self.journal.start_writing()
        if zone is Zone.SHARED and self.overlay.find(dirname(path)):
            os.makedirs(dirname(path), exist_ok=True)  # on a node that lacks the project
        if is_within_any(path, self.journal["hidden"]):
            return False
        if zone is Zone.EXEMPT or (found != path and (found or not isdir(dirname(path)))):
            return zone is Zone.EXEMPT
        in_place = zone is Zone.SHARED or (
            not target.is_relative and self._may_write_outside(target, found, flags)
        )
        if in_place:
            self.journal.add("written in place", path)
        return in_place

    def _may_write_outside(self, target: Target, found: str | None, flags: int) -> bool:
        path, outside = target.path, self.outside
        # A run from which files are hidden only tests them, and leaves nothing that others find.
        is_test = bool(self.journal["hidden"])
        if path in self.journal["written in place"] and not flags & os.O_APPEND:
            return True
        if flags & os.O_APPEND:  # a log that all runs add to
            if is_test:
                return False
            # In this order, since another run notes a file before it makes it.
            is_there, writer = lexists(path), outside.writer_of(path)
            is_users = is_there and not writer
            if target.zone is Zone.PROJECT and is_users:
                return False
            is_alone = writer == self.writer or not lexists(path)
            outside.note(path, self.writer if is_alone else Writer(self.writer.study, "", ""))
            return True
        if target.zone is Zone.PROJECT:
            return False
        if found is None and (flags & os.O_DIRECTORY or self._is_temporary(path, flags)):
            return True
        if found and isdir(found):
            return not os.listdir(found)
        return not is_test and outside.claim(path, self.writer)

    def _is_temporary(self, path: str, flags: int) -> bool:
        return bool(flags & os.O_EXCL) and is_below(path, self._temporary)

    def _inherit_origins(self, old: str, new: str) -> None:
        for path, origin in list(self.journal["copied"].items()):
            if origin and is_below(path, old):
                self.journal.add("copied", new + path[len(old) :], origin)

    def _forget_origin(self, path: str) -> None:
        if path in self.journal["copied"]:
            self.journal.add("copied", path, "")

    def _use_exempt(self, path: str, flags: int) -> None:
        if path.endswith((".py", ".pyc", ".so")):
            folder, _, name = path.rpartition("/")
            top = folder.removesuffix("/__pycache__")
            is_alone = top.endswith(INSTALLED) or top in self.recorder.libraries
            module = f"{top}/{name.partition('.')[0]}.py"
            self.recorder.installed.add(module if is_alone else folder)
        elif flags & WRITING and path.startswith(dirname(self.overlay.folder)):
            self.journal.start_writing()

    def _pyc(self, targets: list[Target]) -> list[str] | None:
        """Python trusts a .pyc of the right size and second, and then never opens the source.

        So each version of a source file gets bytecode of its own, and using that counts as a read.
        """
        places = []
        for target in targets:
            folder, is_cache, name = target.path.partition("/__pycache__")
            if not is_cache or target.zone is Zone.EXEMPT or name[:1] not in ("", "/"):
                return None
            os.makedirs(self._bytecode, exist_ok=True)
            source = target._replace(path=f"{folder}{name.partition('.')[0]}.py")
            if self._zone(source.path) is Zone.EXEMPT:
                return None
            if not name or (found := self._find(source)) is None:
                return [self._bytecode] if not name and len(targets) == 1 else None
            self._read(source, found)
            with open(self._for_reading(source, found), "rb") as file:
                version = bytes_digest(os.fsencode(source.path) + file.read())[:32]
            places.append(f"{self._bytecode}/{version}-{name[1:]}")
        return places

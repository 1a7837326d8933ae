"""This tells the tracer which folders Python lists only to import from, and what it looks for.

Otherwise any new file beside a script would count as a change. It also tells when Python uses a
file's size or time, since the system call is the same as for asking whether the file exists.
A script's own Python imports this by its name, so it uses only the standard library of Python 3.10.
"""

from __future__ import annotations

import io
import os
import sys
from stat import S_ISREG

PREFIX = "/proc/sweeper/"
"""The tracer sees every path that is looked up, and takes those below this one as messages."""
IMPORTERS = ("importlib", "_frozen_importlib", "pkg_resources")
INSTALLED = ("site-packages", "dist-packages", os.path.dirname(os.__file__))
RANK_VARIABLES = ("RANK", "LOCAL_RANK")


def install() -> None:
    if not any(getattr(finder, "__name__", "") == "_Imports" for finder in sys.meta_path):
        sys.addaudithook(_on_event)
        sys.meta_path.insert(0, _Imports)  # type: ignore[arg-type]
        for name in ("st_size", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns"):
            _watch_field(name)
    _tell("python/" + sys.version.split()[0])


class _Imports:
    @staticmethod
    def find_spec(name: str, path: list[str] | None = None, target: object = None) -> None:
        if path is None or not any(mark in folder for folder in path for mark in INSTALLED):
            _tell("import/" + name.rpartition(".")[2])


def _on_event(event: str, arguments: object) -> None:
    if event == "os.listdir":
        caller = sys._getframe().f_back
        if caller and str(caller.f_globals.get("__name__")).startswith(IMPORTERS):
            _tell("listing/")


def _watch_field(name: str) -> None:
    value_of = getattr(os.stat_result, name).__get__

    def get(state: os.stat_result) -> object:
        caller = sys._getframe().f_back
        is_import = caller and str(caller.f_globals.get("__name__")).startswith(IMPORTERS)
        if not is_import and isinstance(state.st_mode, int) and S_ISREG(state.st_mode):
            _tell(f"measured/{state.st_dev}/{state.st_ino}")
        return value_of(state)

    try:  # noqa: SIM105 (importing contextlib would slow every start)
        setattr(os.stat_result, name, property(get))
    except TypeError:  # a Python in which the type cannot be changed
        pass


def _tell(message: str) -> None:
    os.access((PREFIX + message).encode(errors="replace").replace(b"\0", b""), os.F_OK)


class _RankOutput(io.FileIO):
    """The ranks of a launcher share a pipe, so each writes whole lines, and marks them."""

    mark, held = b"", b""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        lines = (self.held + bytes(data)).splitlines(keepends=True)
        self.held = lines.pop() if lines and lines[-1][-1:] not in b"\r\n" else b""
        for line in lines:
            super().write(self.mark + line)
        return len(data)


def _mark_rank() -> None:
    ranks = [os.environ.get(name, "") for name in RANK_VARIABLES]
    if os.environ.get("SWEEPER_RANK", "/".join(ranks)) == "/".join(ranks):
        return
    import atexit

    rank = ranks[0] or ranks[1]
    for number, name in ((1, "stdout"), (2, "stderr")):
        raw = _RankOutput(number, "w", closefd=False)
        raw.mark = b"" if rank in ("", "0") else f"[rank{rank}]: ".encode()
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "replace", write_through=True))
        atexit.register(lambda raw=raw: raw.held and raw.write(b"\n"))  # type: ignore[misc]


def _import_the_hidden_one() -> None:
    """Python imports only the first `sitecustomize` on its path."""
    sys.path.remove(os.path.dirname(__file__))
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    if hasattr(sys, "addaudithook"):
        install()
        _mark_rank()
    _import_the_hidden_one()

"""Notes the files that a run writes, and those it reads that were written during it.

Any Python that a run starts imports this by its name, so it uses only the standard library.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

VARIABLE = "SWEEPER_FILE_TRACE"
"""When the run began, a space, and the file for its notes."""
REPLACES = os.O_TRUNC | os.O_EXCL
CLOCK_SLACK = 2


@lru_cache(maxsize=None)  # noqa: UP033 (a script may have an older Python)
def install() -> None:
    """Lasts as long as the process, and does nothing while `VARIABLE` is not set."""
    sys.addaudithook(_on_event)
    _watch_torch_save()


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if flags & REPLACES:
            _note("write", path)
        elif flags & os.O_ACCMODE == os.O_RDONLY:
            _note("read", path)
        _watch_torch_save()
    elif event == "os.rename":
        _note("write", arguments[1])


def _watch_torch_save() -> None:
    """It opens its file in C++, where no audit hook sees it."""
    saving: Any = sys.modules.get("torch.serialization")
    opener = getattr(saving, "_open_zipfile_writer", None)
    if opener and opener.__module__ == "torch.serialization":

        def noting(path: Any) -> Any:
            _note("write", path)
            return opener(path)

        saving._open_zipfile_writer = noting


def _note(action: str, path: Any) -> None:
    began, _, trace = os.environ.get(VARIABLE, "").partition(" ")
    if not (trace and isinstance(path, (str, bytes, os.PathLike))):
        return
    with suppress(OSError, ValueError):
        name = os.fsdecode(path)
        if action == "write" and "__pycache__" not in name:
            _append(trace, action, os.path.realpath(name))
        elif action == "read" and Path(name).stat().st_mtime >= float(began) - CLOCK_SLACK:
            _append_once(trace, action, os.path.realpath(name))


def _append(trace: str, action: str, path: str) -> None:
    if not path.startswith(str(Path(trace).parents[1] / "runs") + os.sep):  # a run's own folder
        Path(trace).parent.mkdir(exist_ok=True)
        with Path(trace).open("a") as notes:
            notes.write(json.dumps([action, path, time.time()]) + "\n")


_append_once = lru_cache(maxsize=2**16)(_append)


def _import_the_hidden_one() -> None:
    """Python imports only the first `sitecustomize` on its path."""
    sys.path.remove(str(Path(__file__).parent))
    own = sys.modules.pop(__name__)
    with suppress(ImportError):
        __import__(__name__)
    sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    if hasattr(sys, "addaudithook"):
        install()
    _import_the_hidden_one()

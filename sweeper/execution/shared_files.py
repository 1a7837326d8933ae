"""Runs that save to one path and read it back, as with a `best.pt`, must not overlap.

Side by side, one would score another's model. So a run that met such a write fails, and from then
on the runs take turns.
"""

import json
import os
import re
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sweeper.execution.job import Launch
from sweeper.execution.traced import sitecustomize
from sweeper.store.record import CLASH, Record

LIBRARIES_OWN = re.compile(r"(^|/)\.[^./]|(?i:cache)|torchinductor|^(\.\./)+(dev/null|proc/)")
"""Paths, from the working folder, at which libraries keep what is the same for every run."""


class FileTrace:
    def __init__(self, folder: Path, workdir: Path, private: Path | None) -> None:
        """All runs' traces share `folder`. No other run can write into `private` meanwhile."""
        self._file = folder / uuid.uuid4().hex
        self._workdir, self._private = workdir.resolve(), private and private.resolve()
        self._began = time.time()

    def start(self) -> None:
        """Until the environment is put back."""
        hook = str(Path(sitecustomize.__file__).parent)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [hook, os.getenv("PYTHONPATH")]))
        os.environ[sitecustomize.VARIABLE] = f"{self._began} {self._file}"
        sitecustomize.install()

    def read_back(self) -> list[str]:
        """The files that the run both wrote and read."""
        both = _paths(self._file, "write") & _paths(self._file, "read")
        outside = (p for p in both if not (self._private and Path(p).is_relative_to(self._private)))
        relative = (os.path.relpath(path, self._workdir) for path in outside)
        return sorted(path for path in relative if not LIBRARIES_OWN.search(path))

    def clash(self, read_back: list[str]) -> str | None:
        """The error, if another run has written one of them since this one began."""
        own = {os.path.normpath(self._workdir / path): path for path in read_back}
        for other in self._file.parent.iterdir() if own else ():
            if other != self._file and (shared := own.keys() & _paths(other, "write", self._began)):
                return f"{CLASH}: another run wrote {own[min(shared)]}, which this one reads back"
        return None


def discard_traces(launch: Launch) -> None:
    """Unless the runs of another launch may still ask for them."""
    if set(launch.results.glob(".launch-*")) <= {launch.token_file}:
        shutil.rmtree(launch.traces, ignore_errors=True)


class Turns:
    """Whether runs must go one at a time, by what the latest ones have done."""

    def __init__(self) -> None:
        self.file: str | None = None
        self._readers: dict[str, set[str]] = defaultdict(set)

    def learn_from(self, record: Record) -> None:
        for path in record.read_back:
            self._readers[path].add(record.run_id)
        shared = [path for path in record.read_back if len(self._readers[path]) > 1]
        if shared or record.clashed:
            self.file = (shared or record.read_back)[0]
        elif record.status == "done" and self.file not in record.read_back:  # as after a download
            self.file = None


def _paths(trace: Path, action: str, since: float = 0) -> set[str]:
    return {path for done, path, at in _notes(trace, since) if done == action and at >= since}


def _notes(trace: Path, since: float) -> Iterator[tuple[str, str, float]]:
    with suppress(OSError):
        if trace.stat().st_mtime >= since - sitecustomize.CLOCK_SLACK:
            with trace.open() as lines:
                for line in lines:
                    with suppress(ValueError):  # one that is being written
                        yield json.loads(line)

"""The sandbox starts a study's program in a process and a working folder of its own."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from sweeper.dependencies.recorder import Recorder
from sweeper.sandbox import hook
from sweeper.sandbox.copied import CopiedFolder
from sweeper.sandbox.datasets_cache import DatasetsCache
from sweeper.sandbox.folder import Folder, TracedFolder
from sweeper.sandbox.outside import OutsideFiles, Writer
from sweeper.sandbox.process import ForkServer, Process


class Sandbox:
    def __init__(
        self, environment: Mapping[str, str], scratch: Path, outside: Path, may_trace: bool
    ) -> None:
        """`outside` is the file in which runs claim paths outside the project."""
        self.environment, self._scratch = environment, scratch
        self._server = ForkServer(with_search_paths(environment), scratch)
        self._outside, self._may_trace = OutsideFiles(outside), may_trace
        self.datasets = DatasetsCache()

    @property
    def traces(self) -> bool:
        return self._may_trace and self._server.can_trace

    def folder(
        self,
        path: Path,
        recorder: Recorder,
        writer: Writer,
        places: Mapping[str, str],
        copied: Iterable[str],
    ) -> Folder:
        """`places` says where this node has the data that it was given for these paths.

        `copied` are the folders that a run needs if it cannot be traced.
        """
        own, scratch = os.path.realpath(path), str(self._scratch)
        if not self.traces:
            return CopiedFolder(own, recorder, scratch, places, copied)
        moved = {original: place for original, place in places.items() if original != place}
        return TracedFolder(own, recorder, scratch, moved, self._outside, writer, self.datasets)

    def start(
        self,
        main: Callable[[Connection], object],
        folder: Folder,
        streams: Sequence[int],
        preload: Iterable[str] = (),
    ) -> Process:
        return self._server.start(main, folder.workdir, streams, folder.handler, preload)

    def close(self) -> None:
        self._server.close()
        self.datasets.remove_entries()


def with_search_paths(environment: Mapping[str, str]) -> dict[str, str]:
    """A program is looked for as in the user's shell, and then in sweeper's own environment."""
    search_paths = {
        "PATH": [*os.get_exec_path(environment), str(Path(sys.executable).parent)],
        "PYTHONPATH": [str(Path(hook.__file__).parent), environment.get("PYTHONPATH", "")],
    }
    changed = {name: os.pathsep.join(filter(None, own)) for name, own in search_paths.items()}
    # With bytecode kept elsewhere, Python would not show which source it stands for.
    kept = {name: value for name, value in environment.items() if name != "PYTHONPYCACHEPREFIX"}
    return kept | changed | {"PYTHONUNBUFFERED": "1"}

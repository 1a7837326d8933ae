"""Importing from a snapshot, so that an edit during a study changes nothing in it."""

import linecache
import sys
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from sweeper.loading.snapshot import Module, Snapshot


class SnapshotImporter(MetaPathFinder, Loader):
    """Modules keep their real `__file__`, so data beside them is found as it is by hand."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.modules = snapshot.modules
        self.roots = [str(root) for root in snapshot.roots if str(root) not in sys.path]
        self._displaced: dict[str, ModuleType] = {}

    def __enter__(self) -> SnapshotImporter:
        self._displaced = self.forget()
        sys.meta_path.insert(0, self)
        sys.path[:0] = self.roots
        return self

    def __exit__(self, *_: object) -> None:
        """Leaves the process's own modules as they were, for the sake of a notebook."""
        self.forget()
        sys.modules.update(self._displaced)
        sys.meta_path.remove(self)
        sys.path[:] = [entry for entry in sys.path if entry not in self.roots]

    def forget(self) -> dict[str, ModuleType]:
        """The next import runs the modules afresh."""
        return {name: sys.modules.pop(name) for name in self.modules if name in sys.modules}

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if (module := self.modules.get(name)) is None:
            return None
        inside = [str(module.path.parent)] if module.is_package else None
        return spec_from_file_location(
            name, module.path, loader=self, submodule_search_locations=inside
        )

    def exec_module(self, module: ModuleType) -> None:
        exec(_compiled(self.modules[module.__name__]), vars(module))


@cache
def _compiled(module: Module) -> CodeType:
    file = str(module.path)
    # With no modification time, tracebacks show these lines and not those of an edited file.
    linecache.cache[file] = (len(module.source), None, module.source.splitlines(True), file)
    return compile(module.source, file, "exec", dont_inherit=True)

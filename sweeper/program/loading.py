"""The loader imports a trainer into the process that was started for it."""

import multiprocessing.context
import os
import re
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any

from sweeper.errors import BadInput, suggestion
from sweeper.program.program import Program
from sweeper.sandbox.hook import sitecustomize
from sweeper.trainer import Trainer

HEAVY = ("numpy", "scipy", "pandas", "pyarrow", "sklearn", "PIL", "torch", "torchvision", "timm")
"""The fork server may import these for a run: they are slow to import and safe to fork."""
SET_BY_LIBRARIES = re.compile(r"KMP_|TORCHINDUCTOR_|CUDA_MODULE_|OPENBLAS_MAIN_|PYTHONHASHSEED")


class Loader:
    """This makes the process what `python` would be in the trainer's folder."""

    def __init__(self, program: Program, root: str, on_torch: Callable[[], None] | None) -> None:
        """`root` is the program's, as this process sees it. `on_torch` follows torch's import."""
        self.program, self._root, self._on_torch = program, root, on_torch
        self._environment = _set_by_user()
        self._configured: set[str] = set()
        """These libraries were imported after the trainer had set variables, perhaps for them."""
        sys.argv = [str(Path(root, program.file or program.module))]
        sys.path[:] = dict.fromkeys([root, *sys.path, *program.import_path])
        sys.path_importer_cache.clear()
        sys.meta_path.insert(0, self)
        sitecustomize.install()
        # With forkserver, each DataLoader worker would import torch again at every epoch, and
        # could not be handed a lambda. Unlike set_start_method, this leaves the trainer its choice.
        default: Any = multiprocessing.context._default_context
        default._default_context = multiprocessing.get_context("fork")

    def trainer(self) -> Trainer:
        module, name = self._module, self.program.attribute
        found = getattr(module, name, None)
        if not (isinstance(found, Trainer) or callable(found)):
            own = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise BadInput(f"{module.__file__} has no function {name}{suggestion(name, own)}")
        trainer = found if isinstance(found, Trainer) else Trainer(train=found)
        try:
            signature(trainer.train, annotation_format=Format.FORWARDREF).bind("config", "trial")
        except TypeError:
            raise BadInput(f"{name} must take two arguments: (config, trial)") from None
        return trainer

    def preloadable(self) -> list[str]:
        if self._configured:
            return []
        loaded = (name for name in list(sys.modules) if name.partition(".")[0] in HEAVY)
        return [name for name in loaded if name.count(".") < 2 and "._" not in name] + [
            name for name in ("torch._dynamo",) if name in sys.modules
        ]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in HEAVY and _set_by_user() != self._environment:
            self._configured.add(name)
        if name == "trainers" and Path(self._root, name).is_dir():
            # The built-in trainer's package would win over a folder that has no __init__.py.
            return PathFinder.find_spec(name, [self._root])
        if name == "torch" and self._on_torch and (spec := PathFinder.find_spec(name)):
            loader: Any = spec.loader
            execute, after = loader.exec_module, self._on_torch
            loader.exec_module = lambda module: (execute(module), after())
            return spec
        return None

    @cached_property
    def _module(self) -> ModuleType:
        """A process that is reused imports it once."""
        name, file = self.program.module, self.program.file
        if file is None or (file == f"{name}.py" and name not in sys.modules):
            return import_module(name)
        spec: Any = spec_from_file_location(name, Path(self._root, file))
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def module_files(names: list[str] | None = None) -> list[str]:
    """Returns the files of these modules, or of all that have been imported."""
    modules = map(sys.modules.get, list(sys.modules) if names is None else names)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    return [file for file in files if isinstance(file, str) and file.startswith("/")]


def user_traceback(error: BaseException) -> str:
    """Formats a traceback from the user's first frame on."""
    ours = f"{Path(__file__).parents[1]}/"
    frames = traceback.TracebackException.from_exception(error)
    while len(frames.stack) > 1 and (
        frames.stack[0].filename.startswith(ours) or "importlib" in frames.stack[0].filename
    ):
        del frames.stack[0]
    return "".join(frames.format()).rstrip()


def _set_by_user() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not SET_BY_LIBRARIES.match(name)}

"""The zone of a path says whether a run's reads there count, and where its writes go."""

import os
import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from os.path import dirname, exists, isdir, realpath

from sweeper.store.runs import is_id


class Zone(Enum):
    PROJECT = auto()
    """Reads count, and writes go to the run's own folder."""
    OUTSIDE = auto()
    """Reads count. A run may add files there, but it changes only its own copy of the others."""
    SHARED = auto()
    """Reads count, and all runs write to the same files."""
    EXEMPT = auto()
    """Runs use the system, installed software and its caches as they would by hand."""


SYSTEM = (
    *("/proc", "/sys", "/dev", "/run", "/etc", "/var/lib", "/var/cache", "/var/run", "/var/log"),
    *("/nix", "/gnu", "/snap", "/bin", "/sbin", "/lib", "/lib64", "/selinux"),
)
INSTALLED = ("site-packages", "dist-packages")
PREFIX_PARTS = re.compile(
    r"s?bin|lib(32|64|exec)?|include|share|etc|ssl|man|targets|conda-meta|pyvenv\.cfg"
)
CACHES_IN_HOME = ("scikit_learn_data", "tensorflow_datasets", "nltk_data", "seaborn-data")
CACHE_VARIABLES = re.compile(
    r"XDG_(CACHE|CONFIG|STATE)_HOME|HF_(HOME|\w+_CACHE)|TRANSFORMERS_CACHE|(TORCH|KERAS)_HOME|"
    r"(TORCHINDUCTOR|TRITON|NUMBA|WANDB|UV|PIP)_CACHE_DIR|TORCH_EXTENSIONS_DIR|CUDA_CACHE_PATH|"
    r"MPLCONFIGDIR|SCIKIT_LEARN_DATA|TFDS_DATA_DIR|NLTK_DATA"
)


class Zones:
    """Paths are absolute and hold no symbolic link. The nearest folder that has a zone decides."""

    def __init__(self, project: Iterable[str], shared: Iterable[str], results: str) -> None:
        self._project = [*project]
        self._home = realpath(os.path.expanduser("~"))
        self._stores: set[str] = set()
        self._folders: dict[str, tuple[Zone, bool]] = {}
        self.add_store(results)
        self._known = {"": Zone.OUTSIDE, "/run/media": Zone.OUTSIDE, "/dev/shm": Zone.SHARED}
        self.exempt([*SYSTEM, *_named_caches(os.environ), dirname(dirname(__file__))])
        self._known |= dict.fromkeys([*self._project, results], Zone.PROJECT)
        self._known |= dict.fromkeys(shared, Zone.SHARED)

    def add_store(self, folder: str) -> None:
        """A run writes its `trial.dir` and its checkpoints there as they are."""
        self._stores |= {f"{folder}/runs", f"{folder}/stages"}
        self._folders.clear()

    def exempt(self, paths: Iterable[str]) -> None:
        for path in (spelling for own in paths for spelling in (own, realpath(own))):
            if path not in self._known and not self._holds_project(path):
                self._known[path] = Zone.EXEMPT
                self._folders.clear()

    def of(self, path: str) -> Zone:
        if zone := self._known.get(path):
            return zone
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            above = self.of(folder)
            self._folders[folder] = above, above is not Zone.EXEMPT and self._is_prefix(folder)
        zone, is_prefix = self._folders[folder]
        if zone is Zone.EXEMPT or name in INSTALLED or (is_prefix and PREFIX_PARTS.fullmatch(name)):
            return Zone.EXEMPT
        if (folder in self._stores and is_id(name)) or name.startswith("torchinductor_"):
            return Zone.EXEMPT
        if folder == self._home and (name.startswith(".") or name in CACHES_IN_HOME):
            is_own = self._holds_project(path) or (zone is Zone.PROJECT and not isdir(path))
            return zone if is_own else Zone.EXEMPT
        return zone

    def _holds_project(self, path: str) -> bool:
        return any(is_below(folder, path) for folder in self._project)

    def _is_prefix(self, folder: str) -> bool:
        """Tells whether software is installed there, as in /usr, an environment or a module."""
        if exists(f"{folder}/pyvenv.cfg") or exists(f"{folder}/conda-meta"):
            return True
        if folder == self._home or self.of(folder) is not Zone.OUTSIDE or exists(f"{folder}/.git"):
            return False
        parts = (("bin",), ("lib", "lib64"), ("include", "share"))
        return all(any(isdir(f"{folder}/{name}") for name in names) for names in parts)


def is_below(path: str, folder: str) -> bool:
    """A folder counts as being below itself."""
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


def _named_caches(environment: Mapping[str, str]) -> list[str]:
    named = [value for name, value in environment.items() if CACHE_VARIABLES.fullmatch(name)]
    return [path for path in named if path.startswith("/")]

"""The source of a trainer and of all that it imports from its own project, as read at launch."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import decode_source, resolve_name
from pathlib import Path

from sweeper.errors import BadInput
from sweeper.store.content import digest_of

DYNAMIC_IMPORTS = ("import_module", "__import__")
HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Module:
    path: Path
    """Its file, or for a namespace package an `__init__.py` that does not exist."""
    source: str
    digest: str
    """Leaves out comments, docstrings and formatting."""
    imports: frozenset[str]
    """Every dotted name that may be a module it imports. "*" where it computes such a name."""

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"


@dataclass(frozen=True)
class Snapshot:
    modules: dict[str, Module]
    entries: tuple[str, ...]
    roots: tuple[Path, ...]

    def retaken(self, *more_roots: Path) -> Snapshot:
        """The same entries, as they are on disk now."""
        entries = {name: self.modules[name].path for name in self.entries}
        return take_snapshot(entries, [*self.roots, *more_roots])

    def digests(self, unused: Collection[str] = ()) -> dict[str, str]:
        """By file. The `unused` modules, and what only they import, are left out."""
        reached: dict[str, Module] = {}
        waiting = list(self.entries)
        while waiting:
            name = waiting.pop()
            if name in self.modules and name not in reached and name not in unused:
                reached[name] = module = self.modules[name]
                waiting += self.modules if "*" in module.imports else module.imports
        return {
            name.replace(".", "/") + ("/__init__.py" if m.is_package else ".py"): m.digest
            for name, m in sorted(reached.items())
        }


def take_snapshot(
    entries: dict[str, Path], roots: Sequence[Path], only: str | None = None
) -> Snapshot:
    """Follows import statements from the entries, into any package or `only` into one."""
    modules = {name: _read(name, path) for name, path in entries.items()}
    waiting = [name for module in modules.values() for name in module.imports]
    tried = set(modules)
    while waiting:
        if (name := waiting.pop()) in tried:
            continue
        tried.add(name)
        if name == "*":
            waiting += _every_module(next(iter(entries)), entries, roots[0])
        elif only in (None, name.partition(".")[0]) and (path := find_module(name, roots)):
            modules[name] = _read(name, path)
            waiting += modules[name].imports
    return Snapshot(modules, tuple(entries), tuple(roots))


def project_roots(first: Path) -> list[Path]:
    """`first`, then the folders on the import path that hold neither Python nor its packages."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    others = (Path(entry).resolve() for entry in sys.path)
    own = [p for p in others if p.is_dir() and not any(map(p.is_relative_to, installed))]
    return list(dict.fromkeys([first, *own]))


def find_module(name: str, roots: Sequence[Path]) -> Path | None:
    top = name.partition(".")[0]
    if top == "sweeper" or top in sys.stdlib_module_names:
        return None
    for root in roots:
        if _is_shadowed(root / top):
            continue
        base = root.joinpath(*name.split("."))
        for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if path.is_file():
                return path
        if base.is_dir() and (any(base.glob("*.py")) or any(base.glob("*/__init__.py"))):
            return base / "__init__.py"
    return None


def _is_shadowed(folder: Path) -> bool:
    """A folder with no `__init__.py` loses to an installed package of its name, as in Python.

    It does not lose to a package of trainers, which was not there when the project was written.
    """
    if not folder.is_dir() or (folder / "__init__.py").exists():
        return False
    spec = PathFinder.find_spec(folder.name)
    trainers = {point.module.partition(".")[0] for point in entry_points(group="sweeper.trainers")}
    installed = bool(spec and spec.origin) and not folder.with_suffix(".py").exists()
    return installed and folder.name not in trainers


def _every_module(entry: str, entries: dict[str, Path], root: Path) -> Iterator[str]:
    """What a computed import may reach: the entry's own package, or else its folder."""
    top = root / entry.partition(".")[0] if "." in entry else entries[entry].parent
    for folder, folders, files in os.walk(top):
        parts = Path(folder).relative_to(top.parent if "." in entry else top).parts
        folders[:] = [
            f for f in folders if f.isidentifier() and not Path(folder, f, "pyvenv.cfg").exists()
        ]
        stems = (file[:-3] for file in files if file.endswith(".py"))
        yield from (".".join(parts if s == "__init__" else (*parts, s)) for s in stems)


def _read(name: str, path: Path) -> Module:
    try:
        source = decode_source(path.read_bytes()) if path.exists() else ""
        tree = ast.parse(source, path)
    except SyntaxError as error:
        raise BadInput(f"{path}:{error.lineno}: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from None
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    imports = {name, *_imported_names(tree, package)}
    parents = {n.rsplit(".", cut)[0] for n in imports for cut in range(n.count(".") + 1)}
    for node in ast.walk(tree):
        if isinstance(node, HAS_DOCSTRING):
            node.body = [statement for statement in node.body if not _is_text(statement)]
    return Module(path, source, digest_of(_structure(tree)), frozenset(parents))


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if called in DYNAMIC_IMPORTS:
                yield "*"


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _structure(node: object) -> object:
    """Unlike `ast.dump`, leaves out empty fields, which each release of Python adds to."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _structure(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]
    return [_structure(item) for item in node] if isinstance(node, list) else node

"""This finds the program that a study runs, without running any of its code."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from sweeper.errors import BadInput, suggestion
from sweeper.program.command import Command
from sweeper.study.load import LoadedStudy


@dataclass(frozen=True, kw_only=True)
class Program:
    root: Path
    """A function's module is imported from this folder. For a command it is the workdir."""
    module: str = ""
    file: str | None = None
    """This is the module's file in that folder, if the study names a file."""
    attribute: str = ""
    """This names the function or the `Trainer`."""
    command: Command | None = None
    is_installed: bool = False
    """A package offers it by name."""
    import_path: tuple[str, ...] = ()
    """This is the driver's `sys.path`, to which a notebook may have added."""

    @property
    def identity(self) -> object:
        """Returns what the program adds to a run's key."""
        if self.command:
            return [self.command.arguments, self.command.patterns]
        return [self.module, self.attribute]

    @property
    def source(self) -> Path:
        """Returns the folder or the file that holds its own code."""
        if self.root.name in ("site-packages", "dist-packages") or self.is_installed:
            top = self.root / self.module.partition(".")[0]
            return top if top.is_dir() else top.with_suffix(".py")
        return self.root

    def leading_imports(self) -> Iterator[str]:
        """Yields the modules that its file imports before it does anything else."""
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.parse((self.root / (self.file or "")).read_bytes()).body:
                match node:
                    case ast.Import(names):
                        yield from (alias.name for alias in names)
                    case ast.ImportFrom(str(module), level=0):
                        yield module
                    case ast.Expr(ast.Constant()):
                        pass
                    case _:
                        return


def find_program(loaded: LoadedStudy) -> Program:
    if not loaded.workdir.is_dir():
        raise loaded.problem("workdir", f"there is no folder {loaded.workdir}")
    try:
        program = _from_command(loaded) if loaded.study.command else _from_function(loaded)
    except BadInput as error:
        raise loaded.problem("command" if loaded.study.command else "trainer", str(error)) from None
    _check_metrics(loaded, program)
    return program


def _check_metrics(loaded: LoadedStudy, program: Program) -> None:
    if program.command and (read := program.command.metrics):
        wanted = {objective.name: "search.objectives" for objective in loaded.study.objectives}
        for name, key in (wanted | {loaded.study.metric.name: "metric.name"}).items():
            if name not in {*read, "seconds"}:
                raise loaded.problem(
                    key, f"no pattern reads {name}{suggestion(name, sorted(read))}"
                )


def _from_command(loaded: LoadedStudy) -> Program:
    command = Command(tuple(loaded.study.command or ()), tuple(loaded.study.patterns))
    command.check(loaded.workdir)
    return Program(root=loaded.workdir, command=command)


def _from_function(loaded: LoadedStudy) -> Program:
    written = loaded.study.trainer_name
    if is_installed := ":" not in written:
        installed = {point.name: point.value for point in entry_points(group="sweeper.trainers")}
        if written not in installed:
            raise BadInput(
                f"{written} is not file.py:function, package.module:function or an installed "
                f"trainer{suggestion(written, installed)}"
            )
        written = installed[written]
    module, _, attribute = written.rpartition(":")
    file = None
    if module.endswith(".py"):
        if not (path := loaded.path("trainer", module)).is_file():
            beside = (other.name for other in path.parent.glob("*.py"))
            raise BadInput(f"there is no file {path}{suggestion(path.name, beside)}")
        root, module, file = path.parent, _module_name(path), path.name
    else:
        root = _root_of(module, None if is_installed else loaded.workdir)
    return Program(
        root=root,
        module=module,
        file=file,
        attribute=attribute,
        is_installed=is_installed,
        import_path=tuple(os.path.realpath(entry) for entry in sys.path),
    )


def _root_of(module: str, workdir: Path | None) -> Path:
    top = module.partition(".")[0]
    if workdir and (workdir / f"{module.replace('.', '/')}.py").is_file():
        return workdir
    if workdir and (own := PathFinder.find_spec(top, [str(workdir)])) and own.origin:
        return workdir
    if not top.isidentifier() or (spec := find_spec(top)) is None:
        if workdir and (workdir / top).is_dir():
            return workdir
        raise BadInput(f"there is no module {module}; a file is written as file.py:function")
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve().parent


def _module_name(path: Path) -> str:
    taken = path.stem in sys.stdlib_module_names or path.stem == "sweeper"
    return path.stem.replace(".", "_") + "_" * taken

"""This finds the program that a study runs, without running any of its code."""

import ast
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweeper.errors import BadInput, suggestion
from sweeper.program.command import Command, filled
from sweeper.program.config_file import SUFFIXES, keys_of, parsed
from sweeper.study.expressions import expression
from sweeper.study.load import LoadedStudy
from sweeper.study.schema import FROM_TRIAL, PLACEHOLDER
from sweeper.study.settings import flatten, is_within

LARGEST_CONFIG_FILE = 2**20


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
    env: Mapping[str, str] = field(default_factory=dict)
    config_file: str | None = None
    """This is its path from the workdir."""
    file_keys: frozenset[str] = frozenset()

    @property
    def identity(self) -> object:
        """Returns what the program adds to a run's key."""
        command = self.command
        own = [command.arguments, command.patterns] if command else [self.module, self.attribute]
        more = [command and command.metrics_from, self.env, self.config_file]
        return [*own, *more] if any(more) else own

    @cached_property
    def placeholders(self) -> set[str]:
        texts = (*(self.command.arguments if self.command else ()), *self.env.values())
        return {name for text in texts for name in PLACEHOLDER.findall(text)}

    def is_placed(self, key: str) -> bool:
        return any(is_within(key, name) for name in self.placeholders)

    def is_for_file(self, key: str) -> bool:
        """The config file gets the keys that it has, and those that nothing else takes."""
        is_spare = not (self.is_placed(key) or "args" in self.placeholders)
        return self.config_file is not None and (key in self.file_keys or is_spare)

    def command_line(self, config: Mapping[str, Any], **from_trial: object) -> list[str]:
        """A value of the trial that is not given stays a placeholder."""
        return self.command.line(self._values(config, from_trial)) if self.command else []

    def environment(self, config: Mapping[str, Any], **from_trial: object) -> dict[str, str]:
        """A variable that is only a placeholder for null is not set."""
        values = self._values(config, from_trial) if self.env else {}
        unset = {f"{{{key}}}" for key, value in values.items() if value is None}
        return {name: filled(text, values) for name, text in self.env.items() if text not in unset}

    def file_settings(self, config: Mapping[str, Any], **from_trial: object) -> dict[str, Any]:
        settings = _with_trial(config, from_trial).items()
        return {key: value for key, value in settings if self.is_for_file(key)}

    def _values(self, config: Mapping[str, Any], from_trial: Mapping[str, Any]) -> dict[str, Any]:
        settings = _with_trial(config, from_trial)
        values = {name: from_trial.get(name, f"{{{name}}}") for name in FROM_TRIAL}
        if self.command and "args" in self.placeholders:
            rest = (key for key in settings if not (self.is_placed(key) or self.is_for_file(key)))
            values["args"] = list(self.command.as_options({key: settings[key] for key in rest}))
        return values | {"config_file": self.config_file, **config} | settings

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


def _with_trial(config: Mapping[str, Any], from_trial: Mapping[str, Any]) -> dict[str, Any]:
    """Flattens a config, and fills in values such as "{seed}"."""
    own = {f"{{{n}}}": str(v) if isinstance(v, Path) else v for n, v in from_trial.items()}
    return {k: own.get(v, v) if isinstance(v, str) else v for k, v in flatten(config).items()}


def find_program(loaded: LoadedStudy) -> Program:
    if not loaded.workdir.is_dir():
        raise loaded.problem("workdir", f"there is no folder {loaded.workdir}")
    try:
        program = _from_command(loaded) if loaded.study.command else _from_function(loaded)
    except BadInput as error:
        raise loaded.problem("command" if loaded.study.command else "trainer", str(error)) from None
    _check_metrics(loaded, program)
    program = replace(program, env=loaded.study.env)
    try:
        return _with_config_file(program, loaded) if loaded.study.config_file else program
    except BadInput as error:
        raise loaded.problem("config_file", str(error)) from None


def _with_config_file(program: Program, loaded: LoadedStudy) -> Program:
    path = loaded.workdir / Path(str(loaded.study.config_file)).expanduser()
    if not path.is_file():
        beside = (other.name for other in path.parent.glob("*") if other.suffix in SUFFIXES)
        raise BadInput(f"there is no file {path}{suggestion(path.name, beside)}")
    if path.suffix not in SUFFIXES or path.stat().st_size > LARGEST_CONFIG_FILE:
        raise BadInput(f"must be a {', '.join(SUFFIXES)} file of at most 1 MB")
    document = parsed(path.read_bytes(), path.name)
    loaded.secrets.conceal(document)  # so that the copies that runs keep are redacted
    name = os.path.relpath(path, loaded.workdir)
    return replace(program, config_file=name, file_keys=frozenset(keys_of(document)))


def _check_metrics(loaded: LoadedStudy, program: Program) -> None:
    if program.command and (read := program.command.metrics):
        study = loaded.study
        wanted = {objective.name: "search.objectives" for objective in study.objectives}
        for name, text in study.derived.items():
            wanted |= dict.fromkeys(expression(text).names, f"derived.{name}")
        wanted |= {study.step: "step"} if study.step else {}
        wanted |= {study.metric.selector.name: "metric.at"} if study.metric.selector else {}
        for name, key in (wanted | {study.metric.name: "metric.name"}).items():
            if name not in {*read, *study.derived, "seconds"}:
                raise loaded.problem(
                    key, f"no pattern reads {name}{suggestion(name, sorted(read))}"
                )


def _from_command(loaded: LoadedStudy) -> Program:
    study = loaded.study
    command = Command(tuple(study.command or ()), tuple(study.patterns), tuple(study.metrics_from))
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

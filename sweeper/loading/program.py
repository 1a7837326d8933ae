"""The program that a study runs: found once by the driver, loaded by every worker."""

import sys
import traceback
from annotationlib import Format
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from inspect import signature
from pathlib import Path

from sweeper.errors import BadInput, suggestion
from sweeper.loading.command import Command
from sweeper.loading.importer import SnapshotImporter
from sweeper.loading.snapshot import Snapshot, find_module, project_roots, take_snapshot
from sweeper.study.load import LoadedStudy
from sweeper.trainer import Trainer


@dataclass(frozen=True, kw_only=True)
class Program:
    snapshot: Snapshot
    attribute: str = ""
    """The function's or the `Trainer`'s name in the snapshot's first entry."""
    command: Command | None = None

    def trainer(self) -> Trainer:
        """Needs a `SnapshotImporter` in place."""
        if self.command:
            return Trainer(train=self.command.train)
        module = import_module(self.snapshot.entries[0])
        found = getattr(module, self.attribute, None)
        if not (isinstance(found, Trainer) or callable(found)):
            own = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            hint = suggestion(self.attribute, own)
            raise BadInput(f"{module.__file__} has no function {self.attribute}{hint}")
        return found if isinstance(found, Trainer) else Trainer(train=found)

    @property
    def identity(self) -> object:
        """What it adds to a run's id besides its code."""
        return [self.command.arguments, self.command.patterns] if self.command else self.attribute


@contextmanager
def loaded_program(loaded: LoadedStudy) -> Iterator[tuple[Program, Trainer]]:
    key = "command" if loaded.study.command else "trainer"
    if not loaded.workdir.is_dir():
        raise loaded.problem("workdir", f"there is no folder {loaded.workdir}")
    try:
        program = find_program(loaded)
    except BadInput as error:
        raise loaded.problem(key, str(error)) from None
    _check_metrics(loaded, program)

    with SnapshotImporter(program.snapshot):
        try:
            with chdir(loaded.workdir):
                before = list(sys.path)
                trainer = _checked(program)
                if added := [Path(entry).resolve() for entry in sys.path if entry not in before]:
                    program = replace(program, snapshot=_with_roots(program.snapshot, added))
        except BadInput as error:
            raise loaded.problem(key, str(error)) from None
        yield program, trainer


def find_program(loaded: LoadedStudy) -> Program:
    """Reads its source, and runs none of it."""
    return _from_command(loaded) if loaded.study.command else _from_function(loaded)


def _check_metrics(loaded: LoadedStudy, program: Program) -> None:
    if program.command and (read := program.command.metrics):
        wanted = {objective.name: "search.objectives" for objective in loaded.study.objectives}
        for name, key in (wanted | {loaded.study.metric.name: "metric.name"}).items():
            if name not in {*read, "seconds"}:
                raise loaded.problem(
                    key, f"no pattern reads {name}{suggestion(name, sorted(read))}"
                )


def _with_roots(snapshot: Snapshot, added: list[Path]) -> Snapshot:
    """For a trainer that adds folders to the import path as it is imported."""
    own = [root for root in added if root in project_roots(snapshot.roots[0])]
    return snapshot.retaken(*own) if own else snapshot


def _checked(program: Program) -> Trainer:
    arguments = sys.argv
    try:
        sys.argv = sys.argv[:1]  # for a module that parses its arguments as it is imported
        trainer = program.trainer()
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        raise BadInput(f"importing it failed:\n{own_traceback(error)}") from None
    finally:
        sys.argv = arguments
    try:
        signature(trainer.train, annotation_format=Format.FORWARDREF).bind("config", "trial")
    except TypeError:
        raise BadInput(f"{program.attribute} must take two arguments: (config, trial)") from None
    return trainer


def own_traceback(error: BaseException) -> str:
    """The traceback from the user's first frame on."""
    ours, frames = (
        str(Path(__file__).parents[1]),
        traceback.TracebackException.from_exception(error),
    )
    while len(frames.stack) > 1 and (
        frames.stack[0].filename.startswith(f"{ours}/") or "importlib" in frames.stack[0].filename
    ):
        del frames.stack[0]
    return "".join(frames.format()).rstrip()


def _from_function(loaded: LoadedStudy) -> Program:
    written = loaded.study.trainer_name
    if ":" not in written:
        installed = {point.name: point.value for point in entry_points(group="sweeper.trainers")}
        if written not in installed:
            raise BadInput(
                f"{written} is not file.py:function, package.module:function or an installed "
                f"trainer{suggestion(written, installed)}"
            )
        place, _, attribute = installed[written].rpartition(":")
        root = _installed_root(place)
        return Program(snapshot=_of_module(place, [root]), attribute=attribute)

    place, _, attribute = written.rpartition(":")
    if place.endswith(".py"):
        if not (path := loaded.path("trainer", place)).is_file():
            beside = (file.name for file in path.parent.glob("*.py"))
            raise BadInput(f"there is no file {path}{suggestion(path.name, beside)}")
        snapshot = take_snapshot({_module_name(path): path}, project_roots(path.parent))
    elif find_module(place, [loaded.workdir]):
        snapshot = _of_module(place, project_roots(loaded.workdir))
    else:
        snapshot = _of_module(place, project_roots(_installed_root(place)))
    return Program(snapshot=snapshot, attribute=attribute)


def _installed_root(module: str) -> Path:
    top = module.partition(".")[0]
    if not top.isidentifier() or (spec := find_spec(top)) is None:
        raise BadInput(f"there is no module {module}; a file is written as file.py:function")
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent


def _of_module(name: str, roots: list[Path]) -> Snapshot:
    if (path := find_module(name, roots)) is None:
        raise BadInput(f"there is no module {name}")
    # Of an installed trainer, only its own package is the project.
    installed = roots[0].name in ("site-packages", "dist-packages")
    return take_snapshot({name: path}, roots, only=name.partition(".")[0] if installed else None)


def _module_name(path: Path) -> str:
    taken = path.stem in sys.stdlib_module_names or path.stem == "sweeper"
    return path.stem.replace(".", "_") + "_" * taken


def _from_command(loaded: LoadedStudy) -> Program:
    command = Command(tuple(loaded.study.command or ()), tuple(loaded.study.patterns))
    command.check(loaded.workdir)
    scripts: dict[str, Path] = {}
    for path in (path for path in command.files(loaded.workdir) if path.suffix == ".py"):
        name = _module_name(path)
        scripts[f"{name}_{len(scripts)}" if name in scripts else name] = path
    for flag, name in zip(command.arguments, command.arguments[1:], strict=False):
        for module in (f"{name}.__main__", name) if flag == "-m" else ():
            if found := find_module(module, [loaded.workdir]):
                scripts[module] = found
    root = next((p.parent for n, p in scripts.items() if "." not in n), loaded.workdir)
    # The script is not imported here, so what it adds to the import path must be foreseen.
    above = [folder for folder in root.parents if folder.is_relative_to(loaded.workdir)]
    likely = [root, *above, loaded.workdir, loaded.workdir / "src", *project_roots(root)]
    return Program(snapshot=take_snapshot(scripts, list(dict.fromkeys(likely))), command=command)

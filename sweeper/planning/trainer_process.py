"""The driver imports a trainer for planning in a separate process, and talks to it from here."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.project import Project
from sweeper.dependencies.recorder import Recorder
from sweeper.dependencies.zones import Zone
from sweeper.errors import BadInput
from sweeper.program.loading import HEAVY
from sweeper.program.program import Program
from sweeper.program.resolver import Description, Resolution, Resolver, serve
from sweeper.sandbox.declared import TooLarge
from sweeper.sandbox.folder import Folder
from sweeper.sandbox.outside import Writer
from sweeper.sandbox.process import Process
from sweeper.sandbox.sandbox import Sandbox
from sweeper.study.schema import PLACEHOLDER
from sweeper.trainer import Trainer


class TrainerProcess:
    def __init__(self, process: Process) -> None:
        self._process = process

    def resolve(self, settings: dict[str, Any]) -> Resolution:
        self._process.channel.send(("resolve", settings))
        return self.answer()

    def prepare(self, digest: str) -> Path:
        self._process.channel.send(("prepare", digest))
        return self.answer()

    def answer(self) -> Any:
        try:
            answer = self._process.channel.recv()
        except EOFError:
            raise BadInput(f"its process ended with exit code {self._process.wait()}") from None
        if isinstance(answer, BadInput):
            raise answer
        return answer


@contextmanager
def imported_trainer(
    program: Program, project: Project, inputs: list[str], may_trace: bool
) -> Iterator[tuple[Resolver | TrainerProcess, Description]]:
    """What the trainer's modules write as they are imported is thrown away."""
    plain = Resolver(Trainer(train=lambda config, trial: None))
    if program.command:
        yield plain, Description()
        return
    with ExitStack() as context:
        # An installed trainer is imported as any library is, which is quicker.
        may_trace = may_trace and not program.is_installed
        copied = () if program.is_installed else project.folders
        fixed = {name: own for name, own in program.env.items() if not PLACEHOLDER.search(own)}
        sandbox, folder = context.enter_context(
            scratch_folder(project, inputs, may_trace, copied, fixed)
        )
        main = partial(serve, program, folder.seen_as(project.root), Path(project.workdir))
        with Path(os.devnull).open() as nothing:
            process = sandbox.start(
                main, folder, (nothing.fileno(), 2, 2), _libraries_first(program)
            )
        trainer = TrainerProcess(process)
        description = trainer.answer()
        modules = (path.removeprefix(folder.path) for path in description.modules)
        own = (path for path in modules if project.zones.of(path) is not Zone.EXEMPT)
        description = replace(description, modules=tuple(map(os.path.realpath, own)))
        if process.tracer:  # `Trainer.inputs` may download and decode for good
            process.tracer.handler = partial(_to_originals, folder)
        if description.is_plain:
            context.close()
        yield plain if description.is_plain else trainer, description


@contextmanager
def scratch_folder(
    project: Project,
    inputs: list[str],
    may_trace: bool,
    copied: tuple[str, ...],
    variables: dict[str, str],
) -> Iterator[tuple[Sandbox, Folder]]:
    """Whatever a process writes in this folder is thrown away."""
    with tempfile.TemporaryDirectory(prefix="sweeper-", ignore_cleanup_errors=True) as temporary:
        scratch, places = Path(temporary).resolve(), {path: path for path in inputs}
        recorder, writer = Recorder(project, Journal(), unrecorded=[""]), Writer("", "", "")
        sandbox = Sandbox(os.environ | variables, scratch, scratch / "outside", may_trace)
        with closing(sandbox):
            try:
                folder = sandbox.folder(scratch / "work", recorder, writer, places, copied)
            except TooLarge as error:
                raise BadInput(str(error)) from None
            yield sandbox, folder


def _libraries_first(program: Program) -> Iterator[str]:
    """Yields the libraries that the fork server can import before any of the user's code runs."""
    yield serve.__module__
    for name in program.leading_imports():
        if (top := name.partition(".")[0]) in HEAVY:
            yield name
        elif top not in sys.stdlib_module_names:
            return


def _to_originals(folder: Folder, *call: Any) -> list[str]:
    return [path.removeprefix(folder.path) for path in call[-1]]

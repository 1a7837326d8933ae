"""Training one job in this process. Knows nothing of Ray, so `replay` runs the same code."""

import io
import re
import shutil
import sys
import tarfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, chdir, nullcontext, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

from sweeper.execution.checkpoints import Checkpointer
from sweeper.execution.environment import environment, free_gpu_memory
from sweeper.execution.job import Job, Launch, Member, Outcome
from sweeper.execution.process_state import (
    TimedOut,
    fresh_state,
    output_to,
    seed_everything,
    time_limit,
)
from sweeper.execution.shared_files import FileTrace
from sweeper.execution.workspace import Workspace
from sweeper.loading.importer import SnapshotImporter
from sweeper.loading.program import own_traceback
from sweeper.planning.config_type import ConfigType
from sweeper.reads.watch import Watch
from sweeper.store.record import Record
from sweeper.study.settings import flatten
from sweeper.trial import RunEnded, Trial, as_number

BUILT_ON_TORCH = re.compile("torch|lightning|transformers|timm|accelerate|fastai|ignite")
PATHS_RECORDED = 20


class Worker:
    def __init__(self, launch: Launch, in_foreground: bool = False) -> None:
        """In the foreground, output stays on the terminal and errors are raised."""
        self.launch, self.in_foreground = launch, in_foreground
        self.workspace = Workspace(launch)
        self.store = self.workspace.store
        self.importer = SnapshotImporter(self.workspace.program.snapshot).__enter__()
        self._keeps_modules = launch.reuse_modules
        self._progress_due = 0.0

    def run(self, job: Job) -> Outcome:
        ids = [member.run_id for member in job.members]
        trials = [self._trial(job, member) for member in job.members]
        checkpointer = Checkpointer(
            self.launch.checkpoints,
            job.members,
            self.store,
            trials,
            lambda share: self._note_progress(ids, share),
        )
        unread: list[list[str]] = [[] for _ in trials]
        failure: tuple[str, str] | None = None
        trace = self.workspace.file_trace()
        try:
            with ExitStack() as context:
                for trial in trials:
                    trial.dir.mkdir(parents=True, exist_ok=True)
                    trial.steps = checkpointer.steps
                self._note_progress(ids, 0)
                log = self.store.log_file(ids[0])
                context.enter_context(nullcontext() if self.in_foreground else output_to(log))
                context.enter_context(chdir(self.workspace.workdir))
                unread = self._train(job, trials, checkpointer, trace)
        except RunEnded:
            if not all(trial.ended for trial in trials):
                failure = "another run of its group ended, and the trainer let RunEnded escape", ""
        except (Exception, SystemExit, TimedOut) as error:
            if self.in_foreground:
                raise
            failure = _storable(self._one_line(error)), _storable(own_traceback(error))

        seconds = checkpointer.seconds / len(trials)
        records = [
            self._record(job, member, trial, seconds, failure, keys)
            for member, trial, keys in zip(job.members, trials, unread, strict=True)
        ]
        if read_back := trace.read_back():
            changes: dict[str, object] = {
                "read_back": [*map(_storable, read_back[:PATHS_RECORDED])]
            }
            if clash := trace.clash(read_back):
                changes |= {"status": "failed", "error": _storable(clash), "curve": []}
                checkpointer.discard(even_if_kept=True)
            records = [record.model_copy(update=changes) for record in records]
        outcome = self._hand_in(records, checkpointer)
        free_gpu_memory()  # last: after a CUDA error it raises, and Tune replaces this worker
        return outcome

    def _trial(self, job: Job, member: Member) -> Trial:
        return Trial(
            dir=self.store.files(member.run_id),
            seed=member.seed,
            device="cuda" if job.gpus else "cpu",
            cpus=self.launch.cpus,
            should_prune=job.pruning.judge() if job.pruning else None,
        )

    def _train(
        self, job: Job, trials: list[Trial], checkpointer: Checkpointer, trace: FileTrace
    ) -> list[list[str]]:
        """Returns the keys that each run left unread."""
        workspace, program = self.workspace, self.workspace.program
        workspace.check_scripts()
        for member, trial in zip(job.members, trials, strict=True):
            trial.inputs = {name: workspace.input_path(p) for name, p in member.parcels.items()}
        if "torch" in self._libraries:
            with suppress(ImportError):
                import_module("torch")  # now, so that it is seeded however late it is used
        if not self._keeps_modules:
            self.importer.forget()

        with fresh_state(trials[0].seed, self.launch.cpus):
            trace.start()
            trainer = program.trainer()
            seed_everything(trials[0].seed)  # again: importing may have drawn, or brought torch
            self._keeps_modules |= trainer.reusable
            with Watch(ConfigType(trainer.train)) as watch:
                configs = [watch.build(workspace.settings_of(member)) for member in job.members]
                checkpointer.start_clock()
                with time_limit(self.launch.timeout):
                    if len(trials) > 1 and trainer.fusing:
                        trainer.fusing.train(configs, trials)
                    else:
                        _report_result(trainer.train(configs[0], trials[0]), trials[0])
        return watch.unread()

    def _record(
        self,
        job: Job,
        member: Member,
        trial: Trial,
        seconds: float,
        failure: tuple[str, str] | None,
        unread: list[str],
    ) -> Record:
        if not (failure or trial.curve):
            failure = "the trainer reported nothing: call trial.report(...) or return a dict", ""
        error, traceback = failure if failure and not trial.ended else (None, None)
        status = trial.ended or ("failed" if failure else "done")
        launch = self.launch
        return job.record(
            launch,
            member,
            status=status,
            unread=[k for k in unread if status == "done" and k not in member.read_for_inputs],
            curve=trial.curve,
            error=error,
            traceback=traceback or None,
            seconds=seconds,
            environment=environment(
                self._libraries, trial.device, launch.cpus, trial.precision, launch.git_commit
            ),
        )

    def _hand_in(self, records: list[Record], checkpointer: Checkpointer) -> Outcome:
        """The record is on disk before the checkpoint goes, and before the driver hears of it."""
        try:
            for record in records:
                self.store.write(record)
        except OSError:
            return Outcome(records, unsaved=True)
        if all(record.status != "failed" for record in records):
            checkpointer.discard()
        for record in records:
            self.store.tidy(record.run_id)
        if self.workspace.sees_results:
            return Outcome(records)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
            for record in records:
                folder = self.store.folder(record.run_id)
                kept = [folder / "files", folder / "log.txt"]
                kept += folder.glob("checkpoint*.pt") if record.status != "failed" else []
                for path in filter(Path.exists, kept):
                    archive.add(path, f"{record.run_id}/{path.name}")
                shutil.rmtree(folder)
        return Outcome(records, archive=packed.getvalue(), unsaved=True)

    def _note_progress(self, ids: list[str], share: float) -> None:
        if not share or time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + 1
            for run_id in ids:
                with suppress(OSError):
                    self.store.progress_file(run_id).write_text(f"{share:.4f}")

    def _one_line(self, error: BaseException) -> str:
        line = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".rstrip(": ")
        if isinstance(error, FileNotFoundError) and not str(error.filename).startswith("/"):
            line += f" (relative paths start from {self.launch.workdir}; workdir changes that)"
        return line[:500]

    @cached_property
    def _libraries(self) -> frozenset[str]:
        """Not a script's, which may have another environment than this process."""
        program = self.launch.program
        modules = {} if program.command else program.snapshot.modules
        imported = {name for module in modules.values() for name in module.imports}
        names = {n for n in imported - modules.keys() - sys.stdlib_module_names if n.isidentifier()}
        return frozenset(names | ({"torch"} if any(map(BUILT_ON_TORCH.search, names)) else set()))


def _report_result(returned: object, trial: Trial) -> None:
    """What a trainer returns is its last report."""
    if returned is None:
        return
    if not isinstance(returned, Mapping):
        if trial.curve:
            return
        raise TypeError(f'return a dict such as {{"accuracy": 0.9}}, not {returned!r:.60}')
    # The training is done by now, and is worth more than a complaint about a name or a list.
    numbers = {}
    for name, value in flatten(returned).items():
        try:
            numbers[str(name)] = as_number(name, value)
        except TypeError as error:
            print(f"sweeper: left out of the record: {error}")
    trial.should_prune = None
    if numbers:
        trial.report(**numbers)


def _storable(text: str) -> str:
    """A file's name may hold bytes that are no text."""
    return text.encode(errors="replace").decode()

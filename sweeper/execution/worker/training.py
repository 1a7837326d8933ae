"""This code runs in a run's own process, where it imports and calls the trainer's function."""

import faulthandler
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from io import IOBase
from multiprocessing.connection import Connection
from typing import Any
from weakref import WeakSet

from sweeper.execution.worker.checkpoints import Checkpointer
from sweeper.execution.worker.environment import free_gpu_memory, gpu_use
from sweeper.execution.worker.generations import GenerationCheckpointer, Schedule
from sweeper.execution.worker.random_state import seed_everything
from sweeper.program.config_type import ConfigType
from sweeper.program.loading import Loader, module_files, user_traceback
from sweeper.program.program import Program
from sweeper.program.watched_config import Unread, unread_keys
from sweeper.sandbox.server import flush_files
from sweeper.store.live import LiveCurve
from sweeper.study.schema import Checkpoints
from sweeper.study.settings import flatten
from sweeper.trial import Curve, RunEnded, Trial, as_number

HARD_TIMEOUT_GRACE = 5
SWEEPERS_OWN = {name for name in sys.modules if name.partition(".")[0] != "numpy"}


class TimedOut(BaseException):
    """This is no `Exception`, so that a trainer's own handlers let it through."""


@dataclass(frozen=True, kw_only=True)
class Request:
    workdir: str
    trials: dict[str, Trial]
    """This and the next two are keyed by run id."""
    settings: dict[str, dict[str, Any]]
    stage_ids: dict[str, dict[str, str]]
    results: str
    checkpoints: Checkpoints
    timeout: float | None
    may_be_pruned: bool
    """It is set if a search may prune the run."""
    schedule: Schedule | None


@dataclass(kw_only=True)
class Result:
    """This says how a function or a script ended."""

    trials: list[Trial]
    seconds: float = 0
    error: str | None = None
    traceback: str | None = None
    refused: dict[str, str] = field(default_factory=dict)
    is_complete: bool = False
    """A script ran to its end, so its files are kept even if no metric was found."""
    unread: list[list[str]] = field(default_factory=list)
    gpu: tuple[str, float | None] = ("GPU", None)
    modules: list[str] = field(default_factory=list)
    unused_modules: list[str] = field(default_factory=list)
    preloadable: list[str] = field(default_factory=list)
    obsolete_checkpoint: tuple[str, ...] = ()


def train_requests(program: Program, root: str, once: bool, channel: Connection) -> None:
    training = Training(program, root, channel)
    lasting: WeakSet[IOBase] | None = None
    while True:
        result = training.run(channel.recv())
        if not once:
            if lasting is None:
                lasting = WeakSet(flush_files())
                gc.freeze()  # or each later run would spend half a second on the libraries' objects
            else:
                flush_files(lasting)
            free_gpu_memory()
        channel.send(("ended", result))
        if once:
            return


class Training:
    def __init__(self, program: Program, root: str, channel: Connection) -> None:
        self._channel, self._pid, self._seed = channel, os.getpid(), 0
        self._loader = Loader(
            program, root, on_torch=lambda: sys.modules["torch"].manual_seed(self._seed)
        )
        self._progress_due, self._told = 0.0, 0
        Unread.in_fork = False
        faulthandler.enable(2)

    def run(self, request: Request) -> Result:
        os.chdir(request.workdir)
        trials = list(request.trials.values())
        schedule = request.schedule
        checkpointer = (partial(GenerationCheckpointer, schedule) if schedule else Checkpointer)(
            request.checkpoints,
            request.results,
            request.stage_ids,
            trials,
            self._ask,
            self._progress,
        )
        judge = self._judge if request.may_be_pruned else self._note_report
        lives = [LiveCurve(trial.dir.parent) for trial in trials]
        for trial, live in zip(trials, lives, strict=True):
            trial.steps, trial.should_prune = checkpointer.steps, partial(_on_report, live, judge)
        self._told = 0
        result = Result(trials=[])
        try:
            self._train(request, trials, checkpointer, result)
        except RunEnded:
            if not all(trial.ended for trial in trials):
                result.error = "another run of its group ended, and the trainer let RunEnded escape"
        except (Exception, SystemExit, TimedOut) as error:
            result.error = _in_one_line(error)
            result.traceback = user_traceback(error)
            if isinstance(error, FileNotFoundError) and not str(error.filename).startswith("/"):
                result.error += " (relative paths start from the study's workdir)"
        if os.getpid() != self._pid:  # a fork that the trainer let run on
            os._exit(bool(result.error))
        for live in lives:
            live.close()
        result.trials = [replace(own, steps=Trial.steps, should_prune=None) for own in trials]
        result.seconds, result.gpu = checkpointer.seconds, gpu_use()
        result.modules = module_files(
            [name for name in list(sys.modules) if name not in SWEEPERS_OWN]
        )
        result.preloadable = self._loader.preloadable()
        result.obsolete_checkpoint = checkpointer.obsolete
        return result

    def _train(
        self, request: Request, trials: list[Trial], checkpointer: Checkpointer, result: Result
    ) -> None:
        self._seed = trials[0].seed
        seed_everything(self._seed)
        trainer = self._loader.trainer()
        seed_everything(self._seed)  # again, since importing may have drawn or seeded
        build, settings = ConfigType(trainer.train).build, list(request.settings.values())
        configs = list(map(build, settings))
        if trainer.unused_modules:
            result.unused_modules = module_files([*trainer.unused_modules(build(settings[0]))])
        self._channel.send(("started", None))
        checkpointer.start_clock()

        def train_earlier(given: dict[str, Any]) -> None:
            try:
                trainer.train(build(given), trials[0])
            finally:
                seed_everything(self._seed)

        with _time_limit(request.timeout), _clean_exit():
            if isinstance(checkpointer, GenerationCheckpointer):
                checkpointer.catch_up(train_earlier)
            if len(trials) > 1 and trainer.fusing:
                trainer.fusing.train(configs, trials)
            else:
                _report_result(trainer.train(configs[0], trials[0]), trials[0])
        if isinstance(checkpointer, GenerationCheckpointer):
            checkpointer.check()
        result.unread = list(map(unread_keys, configs))

    def _judge(self, curve: Curve) -> bool:
        """The first call after a resume brings the checkpoint's reports along."""
        new, self._told = curve[self._told :], len(curve)
        return self._ask("judge", new)

    def _note_report(self, curve: Curve) -> bool:
        return not self._told and self._judge(curve[-1:])

    def _ask(self, question: str, argument: object) -> Any:
        self._channel.send((question, argument))
        return self._channel.recv()

    def _progress(self, share: float) -> None:
        if time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + 1
            self._channel.send(("progress", share))


def _on_report(live: LiveCurve, judge: Callable[[Curve], bool], curve: Curve) -> bool:
    live.update(curve)
    return judge(curve)


@contextmanager
def _clean_exit() -> Iterator[None]:
    """`sys.exit(0)` ends a function as it ends the script that the function came from."""
    try:
        yield
    except SystemExit as ending:
        if ending.code not in (None, 0):
            raise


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


def timeout_message(seconds: float) -> str:
    return f"the run passed its timeout of {seconds:g} s"


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Raises inside the trainer. If that is stuck in native code, the process ends soon after."""
    if seconds is None:
        yield
        return

    def time_out(*_: object) -> None:
        raise TimedOut(timeout_message(seconds))

    earlier = signal.signal(signal.SIGALRM, time_out)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + HARD_TIMEOUT_GRACE, exit=True, file=2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, earlier)


def _in_one_line(error: BaseException) -> str:
    """An error from another process, such as a DataLoader's worker, ends with its cause."""
    first, *rest = str(error).strip().split("\n")
    cause = rest[-1:] if "Traceback (most recent call last)" in str(error) else []
    return " ".join([f"{type(error).__name__}: {first}".rstrip(": "), *cause])

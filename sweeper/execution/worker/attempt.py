"""An attempt starts a job's process, answers it while it trains, and ends it."""

import os
import shlex
import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import wait
from typing import Any

from sweeper.execution.job import Job, Launch
from sweeper.execution.worker.environment import launcher_port
from sweeper.execution.worker.output import Output
from sweeper.execution.worker.script import ScriptMonitor
from sweeper.execution.worker.training import (
    HARD_TIMEOUT_GRACE,
    Request,
    Result,
    timeout_message,
    train_requests,
)
from sweeper.program.script_metrics import ENDED, STARTED
from sweeper.sandbox.folder import Folder
from sweeper.sandbox.process import Process
from sweeper.sandbox.sandbox import Sandbox, with_search_paths
from sweeper.sandbox.server import execute
from sweeper.store.manifest import Manifest
from sweeper.store.runs import Store
from sweeper.study.schema import FROM_TRIAL
from sweeper.trial import Curve, Trial

SECONDS_TO_FLUSH = 1
"""After a script has exited, a `tee` or the like gets this long to pass on its last lines."""
SECONDS_TO_EXIT = 60
"""After a function has returned, its threads and exit handlers get this long."""
SECONDS_TO_IMPORT = 600
"""A function's timeout leaves out its imports, up to this."""


class Crashed(Exception):
    pass


@dataclass
class Running:
    """This pairs a process with the end of the pipe to which it prints."""

    process: Process
    pipe: int
    folder: Folder
    """The process last ran in this folder."""

    def kill(self) -> None:
        self.process.kill()
        os.close(self.pipe)


class Attempt:
    def __init__(
        self,
        launch: Launch,
        job: Job,
        store: Store,
        folder: Folder,
        in_foreground: bool,
        judge: Callable[[dict[str, float]], bool] | None,
    ) -> None:
        """`judge` is asked at each report whether the run is to end there."""
        self.launch, self.job, self.store, self.folder = launch, job, store, folder
        self._in_foreground = in_foreground
        self._judge = judge or (lambda report: False)
        self._log = None if in_foreground else store.log_file(job.runs[0].id)
        self._is_open = True
        self.kept: Running | None = None
        """This holds the process if it is to train the next job too."""

    def run_script(self, sandbox: Sandbox, trial: Trial) -> Result:
        launch, program = self.launch, self.launch.program
        assert program.command
        config, reveal = (
            launch.secrets.reveal(self.job.runs[0].resolved.config),
            launch.secrets.reveal,
        )
        words = program.command_line(config, **from_trial(trial))
        variables = launcher_port() | reveal(program.environment(config, **from_trial(trial)))
        if variables.keys() & {"PATH", "PYTHONPATH"}:
            variables = with_search_paths({**sandbox.environment, **variables})
        monitor = ScriptMonitor(program.command, self.folder, trial.dir, self._should_prune)

        output, began = Output(self._log, launch.secrets, monitor.on_line), time.monotonic()
        output.write("", " ".join([STARTED, *shlex.join(words).splitlines()]))
        running = self._start(sandbox, partial(execute, reveal(words), variables), [])
        process, deadline = running.process, began + (launch.timeout or 1e9)
        try:
            while not monitor.has_ended and time.monotonic() < deadline:
                if self._wait(running, output, min(deadline, monitor.next_read)) is process.control:
                    break
                monitor.read_files()
            code = process.wait() if process.control.poll() else None
            seconds, flushed = time.monotonic() - began, time.monotonic() + SECONDS_TO_FLUSH
            while code is not None and self._is_open and time.monotonic() < flushed:
                self._wait(running, output, flushed)
        finally:
            self._end(running, output)
        if code == 0:
            output.write(ENDED)
        output.close()
        return replace(monitor.result(code, launch.timeout, words, output.tail), seconds=seconds)

    def run_function(
        self, sandbox: Sandbox, request: Request, preload: list[str], kept: Running | None
    ) -> Result:
        launch, output = self.launch, Output(self._log, self.launch.secrets, None)
        once = not (launch.reuses_process and (sandbox.traces or not launch.copied))
        root = self.folder.seen_as(launch.project.root)
        main = partial(train_requests, launch.program, root, once)
        running = kept or self._start(sandbox, main, preload)
        running.folder, process = self.folder, running.process
        if process.tracer and self.folder.handler:
            process.tracer.handler = self.folder.handler
        try:
            with suppress(ConnectionError):
                process.channel.send(request)
            result = self._serve(running, output)
            if once and process.exit_code is None:
                deadline = time.monotonic() + SECONDS_TO_EXIT
                while self._wait(running, output, deadline) == running.pipe:
                    pass
            elif not (once or result.error):  # After a CUDA error, say, the process is of no use.
                process.kill_descendants()
                self._drain(running, output)
                self.kept = running
            return result
        finally:
            if not self.kept:
                self._end(running, output)
            output.close()

    def _serve(self, running: Running, output: Output) -> Result:
        process, timeout = running.process, self.launch.timeout
        began = time.monotonic()
        deadline = began + (timeout + SECONDS_TO_IMPORT if timeout else 1e9)
        while ready := self._wait(running, output, deadline, process.channel):
            if ready == running.pipe:
                continue
            if ready is not process.channel:
                break
            try:
                kind, content = process.channel.recv()
            except EOFError, ConnectionError:
                break
            if kind == "ended":
                return content
            if kind == "started" and timeout:
                began = time.monotonic()
                deadline = began + timeout + 2 * HARD_TIMEOUT_GRACE
            elif kind == "progress":
                self.note_progress(content)
            elif kind in ("judge", "manifest", "adopt"):
                process.channel.send(self._answer(running, kind, content))
        code = process.wait() if ready else None
        self._drain(running, output)
        if timeout and (seconds := time.monotonic() - began) > timeout:
            error, trials = f"TimedOut: {timeout_message(timeout)}", [Trial(dir=self.store.root)]
            return Result(
                trials=trials, seconds=seconds, error=error, traceback="\n".join(output.tail)
            )
        how = signal.strsignal(-code) if code and code < 0 else f"exit code {code}"
        raise Crashed("\n".join([*output.tail, f"The run's process ended: {how}"]))

    def _answer(self, running: Running, question: str, content: Any) -> object:
        if question == "judge":
            return self._should_prune(content)
        recorder, tracer = self.folder.recorder, running.process.tracer
        paused: AbstractContextManager[object] = tracer.lock if tracer else nullcontext()
        with paused:
            if question == "manifest":
                return recorder.manifest().to_json().decode()
            if not (content and recorder.is_current(manifest := Manifest.from_json(content))):
                return False
            recorder.adopt(manifest)
            return True

    def _should_prune(self, reports: Curve) -> bool:
        self.folder.note_report()
        return any([self._judge(report) for report in reports])  # noqa: C419 (it must see all)

    def note_progress(self, share: float) -> None:
        for run_id in self.job.run_ids:
            with suppress(OSError):
                self.store.progress_file(run_id).write_text(f"{share:.4f}")

    def _start(self, sandbox: Sandbox, main: Callable[..., object], preload: list[str]) -> Running:
        pipe, printed = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        try:
            is_debugged = self._in_foreground and not self.launch.program.command
            streams = (
                (0, 1, 2)
                if is_debugged
                else (0 if self._in_foreground else nothing, printed, printed)
            )
            return Running(sandbox.start(main, self.folder, streams, preload), pipe, self.folder)
        finally:
            os.close(printed)
            os.close(nothing)

    def _wait(self, running: Running, output: Output, deadline: float, *others: Any) -> Any:
        """Reads the run's output. Returns what is ready, the pipe last, or None at the deadline."""
        process = running.process
        watched = [*others, *[process.control] * (process.exit_code is None)]
        left = deadline - time.monotonic()
        ready = wait([*watched, *[running.pipe] * self._is_open], min(max(left, 0), 3600))
        if running.pipe in ready:
            output.feed(data := os.read(running.pipe, 2**16))
            self._is_open = bool(data)
        return next((each for each in watched if each in ready), running.pipe if left > 0 else None)

    def _drain(self, running: Running, output: Output) -> None:
        for _ in range(64):  # a pipe's worth, though something may go on printing
            if not (wait([running.pipe], 0) and (data := os.read(running.pipe, 2**16))):
                break
            output.feed(data)
        output.flush()

    def _end(self, running: Running, output: Output) -> None:
        running.process.kill()
        self._drain(running, output)
        os.close(running.pipe)
        if tracer := running.process.tracer:
            tracer.finish()


def from_trial(trial: Trial) -> dict[str, object]:
    return {name: getattr(trial, name) for name in FROM_TRIAL}

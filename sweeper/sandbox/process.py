"""These classes start a process from the fork server, and trace it if the system allows."""

import os
import pickle
import platform
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path

from sweeper.sandbox.server import probe
from sweeper.sandbox.tracer import Handler, Tracer

SERVE = (
    "import sys; sys.path.append(sys.argv.pop()); from sweeper.sandbox.server import serve; "
    "sys.path.pop(); serve(int(sys.argv.pop()))"
)


class Process:
    def __init__(self, channel: Connection, control: Connection, tracer: Tracer | None) -> None:
        self.channel, self.tracer = channel, tracer
        self.control = control
        """This can be read once the process has ended."""
        self.exit_code: int | None = None

    def wait(self) -> int:
        if self.exit_code is None:
            self.exit_code = self.control.recv()
        return self.exit_code

    def kill_descendants(self) -> None:
        self._kill(spare_itself=True)

    def kill(self) -> None:
        """Ends the process and everything that it started, in whatever session."""
        self._kill(spare_itself=False)
        self.channel.close()

    def _kill(self, spare_itself: bool) -> None:
        self.control.send(("kill", spare_itself))
        while (code := self.control.recv()) is not None:
            self.exit_code = code


class ForkServer:
    """A server runs one process at a time."""

    def __init__(self, environment: Mapping[str, str], scratch: Path) -> None:
        self.environment, self._scratch = environment, scratch
        ours, theirs = socket.socketpair()
        home = str(Path(__file__).parents[2])
        server = [sys.executable, "-Pc", SERVE, str(theirs.fileno()), home]
        with theirs:
            # A Ray worker kills its children when it ends. The shell takes that blow, and the
            # server lives to end the run.
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", '"$@"; :', "sh", *server],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._control = Connection(ours.detach())

    def start(
        self,
        main: Callable[[Connection], object],
        folder: str,
        streams: Sequence[int],
        handler: Handler | None,
        preload: Iterable[str] = (),
    ) -> Process:
        """`main` is pickled, and gets its end of a channel. `streams` are stdin, stdout, stderr."""
        ours, theirs = socket.socketpair()
        self._control.send(("fork", list(preload), os.getpid()))
        with theirs, socket.socket(fileno=os.dup(self._control.fileno())) as carrier:
            socket.send_fds(carrier, [b"."], [*streams, theirs.fileno()])
        channel = Connection(ours.detach())
        pid = channel.recv()
        tracer = Tracer(pid, handler) if handler else None
        process = Process(channel, self._control, tracer)
        if tracer and not tracer.is_attached:
            process.kill()
            raise PermissionError("the run's process cannot be traced")
        environment = {**self.environment, "PWD": folder}
        channel.send((bool(tracer), folder, environment, pickle.dumps(main)))
        return process

    @cached_property
    def can_trace(self) -> bool:
        """Tries tracing, since containers, debuggers and file systems can each prevent it."""
        if sys.platform != "linux" or platform.machine() != "x86_64":
            return False
        marker = self._scratch / f"probe-{os.getpid()}"
        os.close(os.open(marker, os.O_CREAT, 0))
        try:
            with suppress(PermissionError, EOFError), open(os.devnull, "r+") as null:
                process = self.start(
                    probe,
                    "/",
                    [null.fileno()] * 3,
                    lambda *call: [str(marker)] * (call[3] == ["?"]) or None,
                )
                try:
                    return bool(process.channel.recv())
                finally:
                    process.kill()
            return False
        finally:
            marker.unlink()

    def close(self) -> None:
        self._control.close()
        self._shell.wait()

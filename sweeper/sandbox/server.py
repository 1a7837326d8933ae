"""The fork server is a process without threads that imports the heavy libraries once.

Each run is forked from it. It adopts whatever a run leaves behind, and kills all of that when it is
asked to, or when the process that started it is gone.
"""

import atexit
import gc
import io
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from sweeper.sandbox.hook.sitecustomize import RANK_VARIABLES
from sweeper.sandbox.syscalls import PR_SET_CHILD_SUBREAPER, PR_SET_PTRACER, prctl, stop_at_paths


def serve(descriptor: int) -> None:
    control = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    child = 0
    try:
        while True:
            if woken in wait([woken, control]):
                os.read(woken, 4096)
                if (code := _reap().get(child)) is not None:
                    control.send(code)
                continue
            match control.recv():
                case "fork", modules, tracer:
                    child = _fork(control, modules, tracer, (woken, waker))
                case "kill", spare_child:
                    if (code := _kill_descendants(child * spare_child).get(child)) is not None:
                        control.send(code)
                    control.send(None)
    except EOFError, ConnectionError:
        pass
    finally:
        _kill_descendants(0)
        os._exit(0)


def _fork(control: Connection, modules: list[str], tracer: int, own: tuple[int, int]) -> int:
    with socket.socket(fileno=os.dup(control.fileno())) as carrier:
        descriptors = socket.recv_fds(carrier, 1, 4)[1]
    # A process that has started CUDA cannot fork, and this way of asking about it starts nothing.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    for name in (name for name in modules if name not in sys.modules):
        with suppress(Exception):
            import_module(name)
    gc.freeze()
    with warnings.catch_warnings(action="ignore"):  # about the idle threads of a BLAS
        child = os.fork()
    if not child:
        signal.set_wakeup_fd(-1)
        for closed in (control.fileno(), *own):
            os.close(closed)
        _run_child(descriptors, tracer)
    for descriptor in descriptors:
        os.close(descriptor)
    return child


def _run_child(descriptors: list[int], tracer: int) -> NoReturn:
    code = 1
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number, descriptor in enumerate(descriptors[:3]):
            os.dup2(descriptor, number)
            os.close(descriptor)
        sys.stdin = sys.__stdin__ = open(0, closefd=False)  # type: ignore[misc]  # noqa: SIM115
        sys.stdout = sys.__stdout__ = _line_buffered(1)  # type: ignore[misc]
        sys.stderr = sys.__stderr__ = _line_buffered(2)  # type: ignore[misc]
        os.set_inheritable(descriptors[3], False)
        channel = Connection(descriptors[3])
        prctl(PR_SET_PTRACER, tracer)
        channel.send(os.getpid())
        is_traced, folder, environment, main = channel.recv()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        if not is_traced or stop_at_paths():
            pickle.loads(main)(channel)
            code = 0
    except EOFError, ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            finish_as_python_would()
        finally:
            os._exit(code)


def _line_buffered(descriptor: int) -> io.TextIOWrapper:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=True)


def probe(channel: Connection) -> None:
    """Tells whether the tracer can lead a path to a placeholder: a file without permissions."""
    channel.send(os.path.exists("?") and not os.stat("?").st_mode & 0o777)


def execute(words: list[str], variables: dict[str, str], _: Connection) -> None:
    os.environ.update(variables)
    # A Python whose rank differs from the command's own was started by a launcher.
    os.environ["SWEEPER_RANK"] = "/".join(os.environ.get(name, "") for name in RANK_VARIABLES)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(words[0], words)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)


def finish_as_python_would() -> None:
    """Waits for threads, runs exit handlers and flushes files, without taking libraries apart."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    flush_files()


def flush_files(earlier: Iterable[io.IOBase] = ()) -> list[io.IOBase]:
    """Returns the files that it found. It cannot find any that `gc.freeze` has hidden since."""
    gc.collect()
    opened = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
    for file in (*opened, *earlier, sys.stdout, sys.stderr):
        with suppress(Exception):
            file.flush()
    return opened


def _reap(wait_for_one: bool = False) -> dict[int, int]:
    """Returns the exit codes of the children that have ended."""
    codes: dict[int, int] = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, 0 if wait_for_one and not codes else os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _kill_descendants(spared: int) -> dict[int, int]:
    codes = _reap()
    with suppress(ChildProcessError):
        while True:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # raises if none is left
            import psutil

            alive = 0
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.pid != spared and process.status() != psutil.STATUS_ZOMBIE:
                        process.kill()
                        alive += 1
            codes |= _reap(wait_for_one=not spared)
            if spared and not alive:
                break
    return codes

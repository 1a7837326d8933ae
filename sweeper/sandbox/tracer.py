"""The tracer follows a process and its descendants with ptrace. A handler replaces their paths.

The seccomp filter stops them only at calls that take a path, so computing and reading run at full
speed. The kernel kills them all when the tracing thread ends.
"""

import ctypes
import errno
import os
import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from sweeper.sandbox.syscalls import SYSCALLS, Syscall, libc

CONT, GETREGS, SETREGS, SYSCALL, SEIZE, LISTEN = 7, 12, 13, 24, 0x4206, 0x4208
OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
"""These are TRACESYSGOOD, TRACE{FORK,VFORK,CLONE,EXEC,SECCOMP} and EXITKILL."""
EVENT_SECCOMP, EVENT_STOP, SYSCALL_EXIT = 7, 128, signal.SIGTRAP | 0x80
OWN_TRACEES = 0x40000000 | 0x20000000
"""__WALL and __WNOTHREAD wait for threads too, but not for the children of other threads."""
ARGUMENTS, RESULT, NUMBER, STACK = (14, 13, 12, 7, 9, 8), 10, 15, 19
"""These are indices into user_regs_struct."""
RED_ZONE, PAGE = 128, 4096

Registers = ctypes.c_long * 27
type Handler = Callable[[int, Syscall, list[int], list[str]], list[str] | None]
"""It gets a thread, its call, the arguments and the paths among them, and returns the paths to use
instead. An `OSError` becomes the call's result."""

_ptrace = libc["ptrace"]
_ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)


class Tracer:
    def __init__(self, pid: int, handler: Handler) -> None:
        self.handler = handler
        self.lock = threading.Lock()
        """It is held while the handler runs."""
        self._error: Exception | None = None
        self._saved: dict[int, list[int]] = {}
        self._buffer = ctypes.create_string_buffer(PAGE)
        self._local = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PAGE)
        self._remote = (ctypes.c_size_t * 2)()
        attached: SimpleQueue[bool] = SimpleQueue()
        self._thread = threading.Thread(target=self._trace, args=(pid, attached), daemon=True)
        self._thread.start()
        self.is_attached = attached.get()

    def finish(self) -> None:
        """Call this once the tracees are dead. It raises what the handler raised by mistake."""
        self._thread.join()
        if self._error:
            raise self._error

    def _trace(self, pid: int, attached: SimpleQueue[bool]) -> None:
        attached.put(_ptrace(SEIZE, pid, None, OPTIONS) == 0)
        registers = Registers()
        try:
            while True:
                thread, status = os.waitpid(-1, OWN_TRACEES)
                if os.WIFSTOPPED(status):
                    self._on_stop(thread, status >> 16, os.WSTOPSIG(status), registers)
        except ChildProcessError:
            pass
        except Exception as error:
            self._error = error

    def _on_stop(self, thread: int, event: int, number: int, registers: Any) -> None:
        request, passed_on = CONT, 0
        if event == EVENT_SECCOMP:
            if _ptrace(GETREGS, thread, None, registers) == 0 and self._enter(thread, registers):
                request = SYSCALL
        elif number == SYSCALL_EXIT:
            # The caller counts on finding its argument registers as it left them.
            _ptrace(GETREGS, thread, None, registers)
            for place, value in zip(ARGUMENTS, self._saved.pop(thread, ()), strict=False):
                registers[place] = value
            _ptrace(SETREGS, thread, None, registers)
        elif event == EVENT_STOP and number != signal.SIGTRAP:
            request = LISTEN  # stopped by SIGSTOP or the like, until SIGCONT
        elif not event:
            passed_on = number
        _ptrace(request, thread, None, passed_on)

    def _enter(self, thread: int, registers: Any) -> bool:
        """Returns whether arguments were replaced."""
        if (call := SYSCALLS.get(registers[NUMBER])) is None:
            return False
        arguments = [registers[place] for place in ARGUMENTS]
        paths = [self._read(thread, arguments[index]) for index in call.paths]
        try:
            with self.lock:
                replaced = self.handler(thread, call, arguments, paths)
            if replaced is None or replaced == paths:
                return False
            address = registers[STACK] - RED_ZONE
            for index, path in zip(call.paths, replaced, strict=True):
                text = os.fsencode(path) + b"\0"
                registers[ARGUMENTS[index]] = address = address - len(text)
                _write(thread, address, text)
            self._saved[thread] = arguments
        except OSError as error:
            for place, value in zip(ARGUMENTS, arguments, strict=True):
                registers[place] = value
            registers[NUMBER], registers[RESULT] = -1, -(error.errno or errno.EIO)
        _ptrace(SETREGS, thread, None, registers)
        return bool(registers[NUMBER] != -1)

    def _read(self, thread: int, address: int) -> str:
        """Reads a string page by page, since the next page may not be mapped."""
        text = b""
        while address and len(text) < PAGE:
            self._remote[:] = [address, min(512, PAGE - address % PAGE)]
            size = libc.process_vm_readv(thread, self._local, 1, self._remote, 1, 0)
            if size <= 0:
                break
            part, ended, _ = ctypes.string_at(self._buffer, size).partition(b"\0")
            text += part
            if ended:
                return os.fsdecode(text)
            address += size
        return ""


def _write(thread: int, address: int, text: bytes) -> None:
    """Writes through /proc, which grows the stack if need be."""
    memory = os.open(f"/proc/{thread}/mem", os.O_WRONLY)
    try:
        os.pwrite(memory, text, address)
    finally:
        os.close(memory)

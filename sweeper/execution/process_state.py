"""A worker is reused, so each run starts by putting the process into one known state."""

import faulthandler
import os
import random
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from threadpoolctl import threadpool_limits

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
HARD_TIMEOUT_GRACE = 5


class TimedOut(BaseException):
    """Not an `Exception`, so that a trainer's own handlers let it through."""


def confine(cpus: int, gpus: float) -> None:
    """This process and its children, to a run's threads and devices."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(cpus)))
    threadpool_limits(cpus)
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["HIP_VISIBLE_DEVICES"] = ""


@contextmanager
def fresh_state(seed: int, cpus: int) -> Iterator[None]:
    environment, arguments = dict(os.environ), sys.argv
    sys.argv = arguments[:1]
    seed_everything(seed)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(cpus)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.benchmark = torch.backends.cudnn.deterministic = False
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
    try:
        yield
    finally:
        sys.argv = arguments
        if dict(os.environ) != environment:
            os.environ.clear()
            os.environ.update(environment)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def random_state() -> dict[str, Any]:
    """As tensors and plain values."""
    import torch

    kind, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
    }


def restore_random_state(state: dict[str, Any]) -> None:
    import torch

    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """At the level of file descriptors, to catch native code and a crash's last words too."""
    saved = [os.dup(1), os.dup(2)]
    streams = sys.stdout, sys.stderr
    try:
        with log.open("a", buffering=1, encoding="utf-8", errors="replace") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        # Left open: logging handlers made during this run keep them, and are used by the next.
        sys.stdout, sys.stderr = _text_stream(1), _text_stream(2)
        faulthandler.enable(2)
        yield
    finally:
        for descriptor, copy in enumerate(saved, 1):
            with suppress(OSError, ValueError):
                _text_stream(descriptor).flush()
            os.dup2(copy, descriptor)
            os.close(copy)
        sys.stdout, sys.stderr = streams


@cache
def _text_stream(descriptor: int) -> TextIO:
    return open(descriptor, "w", 1, encoding="utf-8", errors="replace", closefd=False)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raises inside the trainer; if that is stuck in native code, ends the worker soon after."""
    if seconds is None:
        yield
        return

    def time_out(*_: object) -> None:
        raise TimedOut(f"the run passed its timeout of {seconds:g} s")

    earlier = signal.signal(signal.SIGALRM, time_out)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + HARD_TIMEOUT_GRACE, exit=True, file=2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, earlier)

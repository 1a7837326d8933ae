"""This measures a run's GPU memory from outside its processes, so that any program is measured."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pynvml

SECONDS_BETWEEN_READS = 0.1


@dataclass
class GpuUse:
    name: str | None = None
    share: float | None = None
    """The run took at most this share of the memory that was free. None means unknown."""


@contextmanager
def watched(device: str, is_alone: bool) -> Iterator[GpuUse]:
    """Watches the whole device, since NVML names processes by ids that a container does not see."""
    use, stop = GpuUse(), threading.Event()
    watcher = None
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        handle = (
            pynvml.nvmlDeviceGetHandleByIndex(int(device))
            if device.isdigit()
            else pynvml.nvmlDeviceGetHandleByUUID(device)
        )
        use.name = pynvml.nvmlDeviceGetName(handle)
        if is_alone:
            free = pynvml.nvmlDeviceGetMemoryInfo(handle).free
            watcher = threading.Thread(target=_watch, args=(handle, free, use, stop), daemon=True)
            watcher.start()
    try:
        yield use
    finally:
        stop.set()
        if watcher:
            watcher.join()


def _watch(handle: Any, free: int, use: GpuUse, stop: threading.Event) -> None:
    least = free
    with suppress(pynvml.NVMLError):
        while not stop.wait(SECONDS_BETWEEN_READS):
            least = min(least, pynvml.nvmlDeviceGetMemoryInfo(handle).free)
        use.share = 1 - least / max(free, 1)

"""These functions count the cores and GPUs, and how many runs fit on them."""

import logging
import math
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sweeper.program.diagnosis import real_error

log = logging.getLogger("sweeper")
GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
PROBE = """
import torch
try:
    torch.ones(1, device="cuda").add(1).item()
except RuntimeError as error:  # A device that is full or busy now can still be used later.
    if "out of memory" not in str(error) and "busy" not in str(error):
        raise
print(torch.cuda.device_count())
"""


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int

    def slots(self, cpus: int, gpus: float) -> int:
        if not gpus:
            return self.cpus // cpus
        on_gpus = self.gpus * math.floor(1 / gpus + 1e-9) if gpus < 1 else int(self.gpus // gpus)
        return min(self.cpus // cpus, on_gpus)


def slots(nodes: Sequence[Node], cpus: int, gpus: float) -> int:
    return sum(node.slots(cpus, gpus) for node in nodes)


def this_machine(for_script: bool = False) -> Node:
    """Counts what affinity, cgroups and CUDA_VISIBLE_DEVICES allow."""
    from joblib import cpu_count

    return Node(cpu_count(), local_gpus(for_script))


@cache
def local_gpus(for_script: bool) -> int:
    """A script may bring its own libraries, but a function has only the installed PyTorch."""
    if not any(Path(device).exists() for device in GPU_DRIVERS):
        return 0
    return (for_script and _nvidia_gpus()) or _usable_gpus()


def has_local_gpu(for_script: bool) -> bool:
    return local_gpus(for_script) > 0


def _nvidia_gpus() -> int:
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
            return int(pynvml.nvmlDeviceGetCount())
        return sum(device.strip() not in ("", "-1") for device in visible.split(","))
    return 0


def _usable_gpus() -> int:
    """Runs a kernel in a child, since PyTorch also counts devices that it has no kernels for."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0
    done = subprocess.run([sys.executable, "-Pc", PROBE], capture_output=True, text=True)
    if done.returncode:
        reason = real_error(done.stderr.splitlines())
        log.warning("No GPU is used, because the installed PyTorch fails on it: %s", reason)
        return 0
    return int(done.stdout.split()[-1])

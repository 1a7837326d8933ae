"""These functions set up a run's environment, and describe it for the record."""

import gc
import os
import platform
import re
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

CUDA_CONTEXT = 600 * 2**20
"""A process takes this many bytes on a GPU beside its tensors."""
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def run_environment(
    drivers: dict[str, str], on_cluster: bool, cpus: int, gpus: float
) -> dict[str, str]:
    """Returns the driver's variables, with the threads and devices that Ray gave this worker."""
    nodes = {name: own for name, own in os.environ.items() if not name.startswith("RAY_")}
    given = {name: nodes[name] for name in GPU_VARIABLES if name in nodes}
    devices = given if gpus else dict.fromkeys(GPU_VARIABLES[:2], "")
    threads = dict.fromkeys(THREAD_VARIABLES, str(cpus))
    return (nodes if on_cluster else {}) | drivers | devices | threads


def launcher_port() -> dict[str, str]:
    """Gives torchrun a free port, since all runs might take its default."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return {"PET_MASTER_PORT": str(server.getsockname()[1])}


def gpu_use() -> tuple[str, float | None]:
    """Returns the GPU's name, and the largest share of its memory that PyTorch needed."""
    if not ((torch := sys.modules.get("torch")) and torch.cuda.is_initialized()):
        return "GPU", None
    card = torch.cuda.get_device_properties(0)
    return card.name, (torch.cuda.max_memory_reserved() + CUDA_CONTEXT) / card.total_memory


def free_gpu_memory() -> None:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def git_commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        found = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10)
        return found.stdout.strip() or None
    return None


@cache
def processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()

"""These functions count the cores and GPUs, and how many runs fit on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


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


def this_machine() -> Node:
    """Counts what affinity, cgroups and CUDA_VISIBLE_DEVICES allow."""
    from joblib import cpu_count

    return Node(cpu_count(), local_gpus())


@cache
def local_gpus() -> int:
    if not any(Path(device).exists() for device in GPU_DRIVERS):
        return 0  # without the seconds that importing torch takes
    import torch

    return torch.cuda.device_count()


def has_local_gpu() -> bool:
    return local_gpus() > 0

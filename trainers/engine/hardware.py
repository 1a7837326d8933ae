"""Makes the choices that depend on the machine."""

import ctypes
import platform
from functools import cache

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX = 1, -1, -4  # from glibc's malloc.h


def cpu_precision() -> str:
    """Emulated bf16 is slower than fp32."""
    native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return "bf16" if native else "fp32"


@cache
def keep_freed_memory() -> None:
    """Stops glibc from handing large tensors back to the kernel, to be faulted in at each step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
        mallopt(M_MXFAST, 0)  # or each tensor that is freed first tidies up all small blocks

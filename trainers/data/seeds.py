"""Derives independent random streams from a run's seed and the purpose of each."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor


def _derived(seed: int, purpose: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}".encode()).digest()[:8])


def stream(seed: int, purpose: str, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(_derived(seed, purpose))


def sample_per_run(
    streams: Sequence[torch.Generator], sampler: Callable[..., Tensor], *arguments: object
) -> Tensor:
    """Returns `sampler(*arguments)` for every run, where `sampler` is `torch.rand` or the like."""
    return torch.stack([sampler(*arguments, generator=own, device=own.device) for own in streams])


@contextmanager
def global_stream(seed: int, purpose: str) -> Iterator[None]:
    """Seeds the global generator for code that takes no other, such as a layer's constructor."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_derived(seed, purpose))
        yield

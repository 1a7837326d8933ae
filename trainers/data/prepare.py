"""Decodes and resizes a split of a data set once, into a file that workers map."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from sweeper.errors import BadSetting
from sweeper.store.content import digest_of
from sweeper.store.files import atomic_write
from trainers.data.dataset import Dataset, DatasetError, Split
from trainers.data.folders import prepared_file

VERSION = 3
"""Raise it whenever the same files and settings would be prepared differently."""


class FrozenBackbone(Protocol):
    @property
    def digest(self) -> str: ...

    def features(self, chunks: Iterator[Tensor]) -> Iterator[Tensor]: ...


@dataclass(frozen=True)
class Preparation:
    key: str
    """The config key to blame for bad files."""
    dataset: Dataset
    split: Split
    side: int
    channels: int
    backbone: FrozenBackbone | None

    @cached_property
    def digest(self) -> str:
        with as_bad_setting(self.key):
            content = self.dataset.content(self.split)
        backbone = self.backbone and self.backbone.digest
        return digest_of([VERSION, content, self.side, self.channels, backbone])

    def prepare(self) -> Path:
        kind = "features" if self.backbone else "pixels"
        return cached(self.key, cache_file(kind, self.digest), lambda at: self._contents(kind, at))

    def _contents(self, kind: str, scratch: Path) -> dict[str, Any]:
        decoded = self.dataset.decode(self.split, self.side, self.channels)
        chunks = decoded.chunks
        if self.backbone:
            images = f"{decoded.count:,} images of {self.dataset.title}"
            print(f"Computing the features of {images}, once.", file=sys.stderr)
            chunks = self.backbone.features(chunks)
        rows = _joined_on_disk(chunks, decoded.count, scratch)
        return {kind: rows, "labels": decoded.labels, "classes": self.dataset.classes}


@contextmanager
def as_bad_setting(key: str) -> Iterator[None]:
    try:
        yield
    except DatasetError as error:
        raise BadSetting(key, str(error)) from error


def cache_file(kind: str, digest: str) -> Path:
    return prepared_file(f"{kind}-{digest[:24]}.pt")


def cached(key: str, path: Path, contents: Callable[[Path], dict[str, Any]]) -> Path:
    """Writes the file unless it is there and whole. `contents` gets a folder for scratch files."""
    if not _is_whole(path):
        try:
            with as_bad_setting(key), atomic_write(path) as file:
                torch.save(contents(path.parent), file)
        except OSError as error:
            raise BadSetting(key, f"cannot write {path}: {error}") from error
    return path


def read_prepared(path: Path) -> dict[str, Any]:
    """Maps the file, so that a machine's workers share one copy, which need not fit in memory."""
    return torch.load(path, mmap=True, weights_only=True)


def _is_whole(path: Path) -> bool:
    try:
        read_prepared(path)
    except OSError, RuntimeError:
        return False
    return True


def _joined_on_disk(chunks: Iterator[Tensor], count: int, folder: Path) -> Tensor:
    first = next(chunks)
    with tempfile.TemporaryFile(dir=folder) as file:
        for chunk in chain([first], chunks):
            file.write(chunk.contiguous().numpy().data)
        file.flush()
        rows = np.memmap(file, first.numpy().dtype, "r+", shape=(count, *first.shape[1:]))
    return torch.from_numpy(rows)

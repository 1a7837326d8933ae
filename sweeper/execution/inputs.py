"""Data on its way to the nodes of a cluster: through Ray's object store, once a node."""

import shutil
import tarfile
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from sweeper.store.content import content_digest, files_under

CHUNK = 64 * 2**20


class InputChanged(Exception):
    pass


@dataclass(frozen=True)
class InputRef:
    path: Path
    """On the driver's machine."""
    digest: str
    linked: bool
    """Whether the trainer opens it by this path, rather than through `trial.inputs`."""
    chunks: tuple[Any, ...] = ()
    """References to a tar file's pieces. None are made when all workers are on this machine."""

    def is_in_place(self) -> bool:
        return self.path.exists() and content_digest(self.path) == self.digest

    def received(self) -> Path:
        """Where this node has the content."""
        if self.is_in_place():
            return self.path
        if not self.chunks:
            raise self.changed()
        folder = user_cache_path("sweeper", ensure_exists=True) / "received" / self.digest
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                self._unpack(folder)
        # Equal content may have come under another name; loaders go by a file's suffix.
        if not (named := folder / self.path.name).exists():
            named.symlink_to("content")
        return named

    def changed(self) -> InputChanged:
        return InputChanged(f"{self.path} changed after the study started; run the study again")

    def _unpack(self, folder: Path) -> None:
        import ray

        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        with tempfile.TemporaryFile(dir=folder.parent) as packed:
            for chunk in self.chunks:
                packed.write(ray.get(chunk))
            packed.seek(0)
            with tarfile.open(fileobj=packed) as archive:
                archive.extractall(partial, filter="data")
        partial.rename(folder)


def input_ref(path: Path, planned_digest: str | None, ship: bool) -> InputRef:
    """Only a file that the trainer opens by its path has had its digest planned."""
    linked = planned_digest is not None
    parcel = InputRef(path, planned_digest or content_digest(path), linked)
    if not (ship and parcel.is_in_place()):
        return parcel
    import ray

    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
            archive.add(path, "content", recursive=False)
            for file in files_under(path) if path.is_dir() else ():
                archive.add(file, f"content/{file.relative_to(path)}")
        packed.seek(0)
        chunks = tuple(map(ray.put, iter(lambda: packed.read(CHUNK), b"")))
    return replace(parcel, chunks=chunks)

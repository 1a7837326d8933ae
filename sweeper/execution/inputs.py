"""Input data reaches each node of a cluster once, through Ray's object store."""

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
    """This is the path on the driver's machine."""
    digest: str
    chunks: tuple[Any, ...] = ()
    """These refer to the pieces of a tar file. A study on one machine has none."""

    def is_in_place(self) -> bool:
        return self.path.exists() and content_digest(self.path) == self.digest

    def received(self) -> Path:
        """Returns this node's path to the content, which is unpacked if need be."""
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


def input_ref(path: Path, digest: str | None, ship: bool) -> InputRef:
    ref = InputRef(path, digest or content_digest(path))
    if not (ship and ref.is_in_place()):
        return ref
    import ray

    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
            archive.add(path, "content", recursive=False)
            for file in files_under(path) if path.is_dir() else ():
                archive.add(file, f"content/{file.relative_to(path)}")
        packed.seek(0)
        chunks = tuple(map(ray.put, iter(lambda: packed.read(CHUNK), b"")))
    return replace(ref, chunks=chunks)

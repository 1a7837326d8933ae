"""This reads and writes a folder of checkpoints, on this machine or in shared storage."""

import uuid
import zipfile
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any

from sweeper.study.schema import Checkpoints

FORMAT = 2


class CheckpointFolder:
    """Trouble with a checkpoint goes to the run's log, and costs only the work that it held."""

    def __init__(self, place: str, *inner: str) -> None:
        from pyarrow import fs  # which is slow to import, and most runs keep no checkpoint

        self._fs, self._is_local = fs, "://" not in place
        self.files, top = (
            (fs.LocalFileSystem(), place) if self._is_local else fs.FileSystem.from_uri(place)
        )
        self.path = "/".join([top.rstrip("/"), *inner])

    def names(self) -> list[str]:
        with suppress(OSError):
            found = self.files.get_file_info(self._fs.FileSelector(self.path))
            return [entry.base_name for entry in found if entry.base_name.endswith(".pt")]
        return []

    def save(self, name: str, state: dict[str, Any]) -> None:
        import torch

        partial = f"{self.path}/.{uuid.uuid4().hex}.partial"
        try:
            self._create()
            if isinstance(self.files, self._fs.LocalFileSystem):
                with self.files.open_output_stream(partial) as file:
                    torch.save(state | {"format": FORMAT}, file)
                self.files.move(partial, f"{self.path}/{name}")
                return
            # An object appears only when its upload is complete, and S3 cannot move over 5 GiB.
            with TemporaryFile() as whole:
                torch.save(state | {"format": FORMAT}, whole)
                whole.seek(0)
                with self.files.open_output_stream(f"{self.path}/{name}") as file:
                    file.upload(whole)
        except (OSError, RuntimeError) as error:
            print(f"sweeper: no checkpoint could be written to {self.path}: {error}")
            with suppress(OSError):
                self.files.delete_file(partial)

    def load(self, name: str) -> dict[str, Any] | None:
        path = f"{self.path}/{name}"
        try:
            if self.files.get_file_info(path).type == self._fs.FileType.NotFound:
                return None
            import torch

            with self.files.open_input_file(path) as file:
                # torch does not check the sums that its zip format holds.
                if entry := zipfile.ZipFile(file).testzip():
                    raise ValueError(f"{entry} fails its checksum")
                file.seek(0)
                state: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
            if state["format"] > FORMAT:
                raise ValueError("it is from a later release")
        except Exception as error:  # a torn file fails in many ways
            print(f"sweeper: the checkpoint {path} cannot be read, and is skipped: {error}")
            return None
        return state

    def delete(self, name: str) -> None:
        with suppress(OSError):
            self.files.delete_file(f"{self.path}/{name}")

    def delete_all(self) -> None:
        with suppress(OSError):
            self.files.delete_dir(self.path)

    def probe(self) -> None:
        self._create()
        name = f".{uuid.uuid4().hex}.partial"
        self.files.open_output_stream(f"{self.path}/{name}").close()
        self.delete(name)

    def _create(self) -> None:
        if isinstance(self.files, self._fs.LocalFileSystem):  # object stores need no folders
            self.files.create_dir(self.path)


def check_storage(settings: Checkpoints) -> None:
    if settings.storage:
        CheckpointFolder(settings.storage).probe()

"""Users may keep files in a report's folder too, so only what sweeper wrote there is replaced."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sweeper.store.content import file_digest
from sweeper.store.files import atomic_write
from sweeper.store.runs import CONTENTS

PREVIOUS = "previous"


class OwnedFolder:
    def __init__(self, path: Path, contents: str = CONTENTS) -> None:
        self.path, self._list = path, path / contents

    def holding(self, stamp: str) -> dict[str, str] | None:
        """Returns the files that were last written, if they had this stamp and are all there."""
        listed = self._listed()
        names = listed.get("names", {})
        is_whole = listed.get("stamp") == stamp and {*names.values()} <= {*self.own_files()}
        return names if is_whole else None

    def own_files(self) -> list[str]:
        """A file that the user has edited since is the user's."""
        return [
            name
            for name, digests in self._listed().get("digests", {}).items()
            if ".." not in Path(name).parts and not Path(name).is_absolute()
            if (path := self.path / name).is_file()
            if digests is None or file_digest(str(path)) in digests
        ]

    @contextmanager
    def draft(self) -> Iterator[Path]:
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=self.path) as folder:
            yield Path(folder)

    def replace(
        self, draft: Path, names: list[str], stamp: str = "", keep_previous: bool = False
    ) -> dict[str, str]:
        """Moves these files here. Returns their names, which differ where the user has one."""
        earlier = self.own_files()
        placed = {name: self._free_name(name, earlier) for name in names}
        new = {placed[name]: [file_digest(str(draft / name))] for name in names}
        old = {name: [file_digest(str(self.path / name))] for name in earlier}
        # Both are listed while they move, so that a kill leaves none that seems to be the user's.
        self._write(
            {"digests": {name: old.get(name, []) + new.get(name, []) for name in old | new}}
        )
        if keep_previous and earlier:
            OwnedFolder(self.path / PREVIOUS).replace(self.path, earlier)
        self._remove(earlier)
        for name, place in placed.items():
            (self.path / place).parent.mkdir(exist_ok=True)
            (draft / name).replace(self.path / place)
        self._write({"stamp": stamp, "names": placed, "digests": new})
        return placed

    def add(self, draft: Path, names: list[str]) -> None:
        """Moves files of new names here, and keeps the earlier ones."""
        listed = self._listed()
        new = {name: [file_digest(str(draft / name))] for name in names}
        self._write(listed | {"digests": listed.get("digests", {}) | new})
        for name in names:
            (self.path / name).parent.mkdir(exist_ok=True)
            (draft / name).replace(self.path / name)

    def _remove(self, names: list[str]) -> None:
        for path in (self.path / name for name in names):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                if path.parent != self.path:
                    path.parent.rmdir()

    def _free_name(self, name: str, own: list[str]) -> str:
        path = Path(name)
        while str(path) not in own and (self.path / path).exists(follow_symlinks=False):
            path = path.with_stem(f"{path.stem}.sweeper")
        return str(path)

    def _listed(self) -> dict[str, dict]:
        try:
            text = self._list.read_text(encoding="utf-8")
        except FileNotFoundError:
            return {}
        if not text.startswith("{"):  # format 1: a stamp, then a name a line
            return {"digests": dict.fromkeys(text.split("\n")[1:])}
        return json.loads(text)

    def _write(self, listed: dict[str, object]) -> None:
        with atomic_write(self._list, durable=False) as file:
            file.write(json.dumps(listed).encode())

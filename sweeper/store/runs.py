"""The results folder. Nothing read from it is ever executed."""

import glob
import json
import logging
import os
import shutil
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweeper.errors import BadInput
from sweeper.store.content import digest_of
from sweeper.store.files import atomic_write
from sweeper.store.plan import Draws, Plan
from sweeper.store.record import Record

log = logging.getLogger("sweeper")
RANK = {"failed": 0, "pruned": 1, "diverged": 2, "done": 2}


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._runs = self.root / "runs"
        self.traces = self.root / ".traces"
        self._named_damaged: set[str] = set()

    def folder(self, run_id: str) -> Path:
        return self._runs / run_id

    def files(self, run_id: str) -> Path:
        """The run's `trial.dir`."""
        return self.folder(run_id) / "files"

    def log_file(self, run_id: str) -> Path:
        return self.folder(run_id) / "log.txt"

    def progress_file(self, run_id: str) -> Path:
        return self.folder(run_id) / ".progress"

    def log_tail(self, run_id: str, lines: int) -> str:
        with suppress(OSError), self.log_file(run_id).open(errors="replace") as log_file:
            return "".join(deque(log_file, lines)).rstrip()
        return ""

    def progress(self, run_id: str) -> float:
        """The share of its steps that a run under way has done, or 0 if it does not say."""
        with suppress(OSError, ValueError):
            return float(self.progress_file(run_id).read_text())
        return 0.0

    def run_ids(self) -> list[str]:
        return sorted(path.name for path in self._runs.glob("[0-9a-f]*"))

    def write(self, record: Record) -> None:
        """Each attempt has a name of its own, so that folders merge by copying."""
        name = f"{record.finished_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json"
        with atomic_write(self.folder(record.run_id) / name) as file:
            file.write(record.model_dump_json().encode())

    def copy_files(self, run_id: str, to: str) -> None:
        self.folder(to).mkdir(parents=True, exist_ok=True)
        if self.files(run_id).is_dir():
            shutil.rmtree(self.files(to), ignore_errors=True)  # of an attempt that did not finish
            shutil.copytree(self.files(run_id), self.files(to), symlinks=True, dirs_exist_ok=True)

    def tidy(self, run_id: str) -> None:
        """Remove what a run that has ended left empty or needs no longer."""
        self.progress_file(run_id).unlink(missing_ok=True)
        with suppress(OSError):
            self.files(run_id).rmdir()
        with suppress(OSError):
            if not self.log_file(run_id).stat().st_size:
                self.log_file(run_id).unlink()

    def attempts(self, run_id: str) -> Iterator[Record]:
        try:
            entries = list(os.scandir(f"{self._runs}/{run_id}"))
        except FileNotFoundError, NotADirectoryError:
            return
        for entry in entries:
            if entry.name.endswith(".json") and not entry.name.startswith("."):
                try:
                    record = Record.model_validate_json(Path(entry.path).read_bytes())
                except (ValidationError, OSError) as error:
                    self._set_aside(entry.path, error)
                    continue
                if record.run_id == run_id:
                    yield record

    def record(self, run_id: str) -> Record | None:
        """The first attempt that finished; else the furthest that was pruned; else the last."""

        def merit(record: Record) -> tuple[int, float]:
            at = record.finished_at.timestamp()
            by_status = {"failed": at, "pruned": len(record.curve)}
            return RANK[record.status], by_status.get(record.status, -at)

        return max(self.attempts(run_id), key=merit, default=None)

    def records(self, run_ids: Iterable[str]) -> dict[str, Record]:
        return {run_id: found for run_id in run_ids if (found := self.record(run_id))}

    def records_of(self, plan: Plan) -> dict[str, Record]:
        """As the plan's study sees them: pruned where, and only where, it pruned them itself."""
        records = {}
        for run_id, record in self.records(plan.run_ids).items():
            if run_id in plan.pruned:
                records[run_id] = record.pruned_after(plan.pruned[run_id])
            elif record.status != "pruned":
                records[run_id] = record
            elif failures := [r for r in self.attempts(run_id) if r.status == "failed"]:
                records[run_id] = max(failures, key=lambda failure: failure.finished_at)
        return records

    def write_code(self, digest: str, files: dict[str, str]) -> None:
        if not (path := self.root / "code" / f"{digest}.json").exists():
            with atomic_write(path) as file:
                file.write(json.dumps(files).encode())

    def code(self, digest: str) -> dict[str, str]:
        """The digest of each source file. Only for telling what changed, so it may be lost."""
        try:
            return dict(json.loads((self.root / "code" / f"{Path(digest).name}.json").read_text()))
        except OSError, ValueError, TypeError:
            return {}

    def add_outputs(self, trainer: str, paths: Iterable[Path]) -> None:
        """Paths that a trainer was seen to create. A file each, so that folders merge."""
        for text in (os.path.relpath(path, self.root) for path in paths):
            with atomic_write(self.root / "outputs" / trainer / digest_of(text)[:16]) as file:
                file.write(os.fsencode(text))

    def outputs(self, trainer: str) -> set[Path]:
        files = self.root.glob(f"outputs/{trainer}/[0-9a-f]*")
        texts = (os.fsdecode(file.read_bytes()) for file in files)
        return {Path(os.path.normpath(self.root / text)) for text in texts}

    def write_draws(self, search: str, points: list[dict[str, Any]]) -> None:
        with atomic_write(self.root / "searches" / f"{search}.json") as file:
            file.write(Draws(points=points).model_dump_json().encode())

    def draws(self, search: str) -> list[dict[str, Any]]:
        path = self.root / "searches" / f"{search}.json"
        try:
            return Draws.model_validate_json(path.read_bytes()).points if path.exists() else []
        except (ValidationError, OSError) as error:
            self._set_aside(str(path), error)
            return []

    def write_plan(self, plan: Plan) -> None:
        with atomic_write(self.root / "plans" / f"{plan.title}.json") as file:
            file.write(plan.model_dump_json().encode())

    def plans(self, name: str = "") -> Iterator[Plan]:
        """Of all studies or of one, the latest first."""
        paths = self.root.glob(f"plans/{glob.escape(name)}*.json")
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            try:
                plan = Plan.model_validate_json(path.read_bytes())
            except (ValidationError, OSError) as error:
                self._set_aside(str(path), error)
                continue
            if name in ("", plan.study.name):
                yield plan

    def _set_aside(self, path: str, error: Exception) -> None:
        errors = error.errors() if isinstance(error, ValidationError) else []
        if any(e["loc"] == ("format",) and isinstance(e["input"], int) for e in errors):
            raise BadInput(f"{path} was written by a later release of sweeper; please upgrade")
        if path not in self._named_damaged:
            self._named_damaged.add(path)
            log.warning("%s is damaged or unreadable, and counts as missing.", path)

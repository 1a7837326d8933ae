"""The store reads and writes the results folder. Nothing read from it is ever executed."""

import glob
import json
import logging
import os
import re
import shutil
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from sweeper.errors import BadInput
from sweeper.store.claims import Claims, locked
from sweeper.store.files import atomic_write, link_or_copy, remove_tree
from sweeper.store.format1 import concealed_plan, concealed_record
from sweeper.store.live import CURVE, RECORD, read_curve
from sweeper.store.manifest import Manifest
from sweeper.store.plan import Plan, SampledPoints
from sweeper.store.record import Record
from sweeper.store.view import MetricView
from sweeper.study.schema import STORE_FOLDERS
from sweeper.study.secrets import Secrets

log = logging.getLogger("sweeper")
RANK = {"failed": 0, "pruned": 1, "diverged": 2, "done": 2}
INDEX = "run-index"
REMOVED = "removed.txt"
"""This file in a run's folder lists what `keep_best` removed."""
CONTENTS = ".contents"
"""This file in a report's folder lists the files that sweeper wrote there."""


def is_id(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", name))


def is_made_by_sweeper(path: str) -> bool:
    """Tells whether sweeper made this entry of a results folder."""
    name = path.rpartition("/")[2]
    return name in (*STORE_FOLDERS, INDEX) or name[0] == "." or Path(path, CONTENTS).exists()


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._runs = self.root / "runs"
        self.scratch = self.root / ".scratch"
        self.outside_files = self.root / INDEX / "outside.jsonl"
        self.leftovers = self.root / INDEX / "leftovers"
        self.damaged: set[str] = set()
        self.conceal_like(Secrets())

    def conceal_like(self, secrets: Secrets) -> None:
        """What is read in format 1 gets the placeholders of a study, so that the two compare."""
        self._secrets = deepcopy(secrets)
        self._secrets.add_variables(os.environ)

    def folder(self, run_id: str) -> Path:
        return self._runs / run_id

    def files(self, run_id: str) -> Path:
        """Returns the run's `trial.dir`."""
        return self.folder(run_id) / "files"

    def working_folder(self, run_id: str) -> Path:
        """It lasts until the run has finished. What it holds then joins the run's files."""
        return self.folder(run_id) / "work"

    def journal(self, run_id: str) -> Path:
        return self.folder(run_id) / "journal.jsonl"

    def key_folder(self, key: str) -> Path:
        return self.root / INDEX / "keys" / key

    def ids_of(self, key: str) -> list[str]:
        """A key has a run for each version of the code and data that it was trained on."""
        try:
            return sorted(filter(is_id, os.listdir(self.key_folder(key))))  # noqa: PTH208
        except OSError:
            return []

    def register(self, key: str, run_id: str) -> None:
        self.key_folder(key).mkdir(parents=True, exist_ok=True)
        (self.key_folder(key) / run_id).touch()

    def write_manifest(self, manifest: Manifest) -> None:
        path, text = self._manifest_file(manifest.digest), manifest.to_json()
        if not path.exists() or path.stat().st_size != len(text):
            with atomic_write(path) as file:
                file.write(text)

    def manifest(self, digest: str) -> Manifest | None:
        try:
            return Manifest.from_json(self._manifest_file(digest).read_bytes())
        except OSError, ValueError, TypeError:
            return None

    def _manifest_file(self, digest: str) -> Path:
        return self.root / INDEX / "manifests" / f"{Path(digest).name}.json"

    def log_file(self, run_id: str) -> Path:
        return self.folder(run_id) / "log.txt"

    def progress_file(self, run_id: str) -> Path:
        return self.folder(run_id) / ".progress"

    def log_tail(self, run_id: str, lines: int) -> str:
        with (
            suppress(OSError),
            self.log_file(run_id).open(encoding="utf-8", errors="replace") as log_file,
        ):
            return self._secrets.redact("".join(deque(log_file, lines)).rstrip())
        return ""

    def progress(self, run_id: str) -> float:
        """Returns the share of its steps that a running run has done, or 0 if it does not say."""
        with suppress(OSError, ValueError):
            return float(self.progress_file(run_id).read_text())
        return 0.0

    def is_damaged(self, run_id: str) -> bool:
        return any(Path(path).parent.name == run_id for path in self.damaged)

    def is_running(self, run_id: str) -> bool:
        try:
            return self.progress_file(run_id).exists() and Claims().is_taken(self.folder(run_id))
        except OSError:  # a folder that is read-only here
            return False

    def announce(self, record: Record) -> None:
        """Leaves a record for as long as the run is running."""
        with suppress(OSError):
            (self.folder(record.run_id) / CURVE).unlink(missing_ok=True)
            (self.folder(record.run_id) / RECORD).write_bytes(record.model_dump_json().encode())

    def live_record(self, run_id: str) -> Record | None:
        """Returns what a running run has reported so far."""
        with suppress(OSError, ValidationError):
            if self.is_running(run_id):
                start = Record.model_validate_json((self.folder(run_id) / RECORD).read_bytes())
                now, curve = datetime.now(UTC), read_curve(self.folder(run_id))
                seconds = (now - start.finished_at).total_seconds()
                return start.changed(curve=curve, seconds=seconds, finished_at=now)
        return None

    @contextmanager
    def scratch_folder(self, folder: Path) -> Iterator[None]:
        """Claims a folder for one command's workers, and removes those of killed commands."""
        claims = Claims()
        try:
            with locked(self.scratch):
                for other in self.scratch.iterdir():
                    if is_id(other.name) and not claims.is_taken(other):
                        remove_tree(other)
                claims.take(folder)
            yield
        finally:
            claims.release_all()
            remove_tree(folder)

    def run_ids(self) -> list[str]:
        return sorted(path.name for path in self._runs.glob("*") if is_id(path.name))

    def write(self, record: Record) -> Record:
        """Each attempt has a name of its own, so that folders merge by copying."""
        name = f"{record.finished_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json"
        whole = record.changed(format=2)
        if record.key:
            self.register(record.key, record.run_id)
        with atomic_write(path := self.folder(record.run_id) / name) as file:
            file.write(whole.model_dump_json().encode())
        return whole.stored_in(str(path))

    def copy_output(self, run_id: str, to: str) -> None:
        """Gives a new run the log and the files of an earlier one."""
        self.folder(to).mkdir(parents=True, exist_ok=True)
        if self.files(run_id).is_dir():
            shutil.copytree(
                self.files(run_id),
                self.files(to),
                symlinks=True,
                copy_function=link_or_copy,
                dirs_exist_ok=True,
            )
        with suppress(FileNotFoundError):
            shutil.copy(self.log_file(run_id), self.log_file(to))
        if self._secrets:
            self._secrets.redact_files(self.folder(to))

    def tidy(self, run_id: str) -> None:
        """Removes what a run that has ended left empty or needs no longer."""
        for name in (self.progress_file(run_id).name, RECORD, CURVE):
            (self.folder(run_id) / name).unlink(missing_ok=True)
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
                    self._skip_damaged(entry.path, error)
                    continue
                if record.format == 1:
                    record = concealed_record(record, self._secrets)
                if record.run_id == run_id:
                    yield record.stored_in(entry.path)

    def record(self, run_id: str) -> Record | None:
        """Returns the first attempt that finished, else the furthest pruned one, else the last."""

        def merit(record: Record) -> tuple[int, float]:
            at = record.finished_at.timestamp()
            by_status = {"failed": at, "pruned": record.reports}
            return RANK[record.status], by_status.get(record.status, -at)

        return max(self.attempts(run_id), key=merit, default=None)

    def records(self, run_ids: Iterable[str]) -> dict[str, Record]:
        return {run_id: found for run_id in run_ids if (found := self.record(run_id))}

    def records_of(self, plan: Plan, live: bool = False) -> dict[str, Record]:
        """Returns a plan's records, pruned where, and only where, its own search pruned them."""
        records = {}
        for run_id, record in self.records(plan.run_ids).items():
            if run_id in plan.pruned:
                records[run_id] = record.pruned_after(plan.pruned[run_id])
            elif record.is_partial:
                records[run_id] = record.pruned_after(record.reports)
            elif record.status != "pruned":
                records[run_id] = record
            elif failures := [r for r in self.attempts(run_id) if r.status == "failed"]:
                records[run_id] = max(failures, key=lambda failure: failure.finished_at)
        for run_id in plan.run_ids if live else ():
            is_open = run_id not in records or records[run_id].status == "failed"
            if is_open and (running := self.live_record(run_id)):
                records[run_id] = running
        view = MetricView.of(plan.study)
        return {run_id: record.seen_through(view) for run_id, record in records.items()}

    def code(self, digest: str) -> dict[str, str]:
        """For a record in format 1, returns the digest of each source file, if that is known."""
        try:
            return dict(json.loads((self.root / "code" / f"{Path(digest).name}.json").read_text()))
        except OSError, ValueError, TypeError:
            return {}

    def write_points(self, search: str, points: SampledPoints) -> None:
        with atomic_write(self.root / "searches" / f"{search}.json") as file:
            file.write(points.model_dump_json().encode())

    def points(self, search: str) -> SampledPoints:
        path = self.root / "searches" / f"{search}.json"
        try:
            if path.exists():
                return SampledPoints.model_validate_json(path.read_bytes())
        except (ValidationError, OSError) as error:
            self._skip_damaged(str(path), error)
        return SampledPoints(points=[])

    def write_plan(self, plan: Plan) -> None:
        with atomic_write(self.root / "plans" / f"{plan.title}.json") as file:
            file.write(plan.model_dump_json().encode())

    def plans(self, name: str = "") -> Iterator[Plan]:
        """Yields the plans of all studies or of one, the latest first."""
        paths = self.root.glob(f"plans/{glob.escape(name)}*.json")
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            try:
                plan = Plan.model_validate_json(path.read_bytes())
            except (ValidationError, OSError) as error:
                self._skip_damaged(str(path), error)
                continue
            if name in ("", plan.study.name):
                yield concealed_plan(plan, self._secrets) if plan.format == 1 else plan

    def _skip_damaged(self, path: str, error: Exception) -> None:
        errors = error.errors() if isinstance(error, ValidationError) else []
        if any(e["loc"] == ("format",) and isinstance(e["input"], int) for e in errors):
            raise BadInput(f"{path} was written by a later release of sweeper; please upgrade")
        if path not in self.damaged:
            self.damaged.add(path)
            log.warning("%s is damaged or unreadable, and counts as missing.", path)

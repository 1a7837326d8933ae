"""The cache finds a run's current result: a record for which all that it read is unchanged.

Looking writes nothing. What is derived from earlier records is stored by `save`.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import changed_names, shown
from sweeper.dependencies.recorder import UNSTABLE
from sweeper.planning.adoption import Adoption, is_code
from sweeper.planning.history import History
from sweeper.planning.planner import Planner
from sweeper.planning.run import ID_LENGTH, Group, Run
from sweeper.program.script_metrics import reread
from sweeper.search.pruning import Pruning
from sweeper.store.claims import Claims
from sweeper.store.content import bytes_digest, digest_of
from sweeper.store.manifest import Manifest
from sweeper.store.record import FINISHED, Record
from sweeper.text import listing
from sweeper.trial import Trial

NAMES_SHOWN = 5
UNOBSERVED = "stored without a list of what they read"


class RunCache:
    def __init__(
        self, planner: Planner, accept_code: bool, rerun_at: datetime | None = None
    ) -> None:
        self.planner, self.store, self.project = planner, planner.store, planner.project
        self.history, self._adoption = History(planner), Adoption(planner)
        self._accept_code, self.claims = accept_code, Claims()
        self.rerun_at = rerun_at
        """With `--rerun`, only the results that were asked for at this time count."""
        self.reread_example: Record | None = None
        """This is one run whose output was read again under the study's patterns."""
        self.files: dict[str, str] = {}
        """This holds the digest of every file on which a result of this study rests."""
        self._entries: dict[str, tuple[str, Record | None]] = {}
        self._changes: dict[str, list[tuple[str, str]] | None] = {}
        self._failed_now: set[str] = set()
        self._relied_on: set[str] = set()
        self._unsaved: list[tuple[str, Record, Manifest | None]] = []

    def id_of(self, run: Run) -> str:
        """Returns the id of the run's current result, or the one under which it will be trained."""
        return self._entry(run)[0]

    def record(self, run: Run) -> Record | None:
        return self._entry(run)[1]

    def result(self, run: Run, pruning: Pruning | None = None) -> Record | None:
        """An earlier failure is no result, and nor is a pruned run that `pruning` would keep."""
        record = self.record(run)
        if record is None or record.status in FINISHED or run.key in self._failed_now:
            return record
        if record.status == "pruned" and pruning and pruning.cut(record.curve):
            return record
        return None

    def enter(self, record: Record, final: bool = True) -> None:
        self._entries[record.key] = record.run_id, record
        if final and record.status == "failed":
            self._failed_now.add(record.key)

    def claim(self, runs: Group) -> Group | None:
        """Returns the runs that are still missing, with their ids, and keeps those claimed.

        Returns None if another process, or another search of this study, holds one of them.
        """
        taken = [run for run in runs if self.claims.take(self.store.key_folder(run.key))]
        if len(taken) < len(runs):
            self.release(taken)
            return None
        missing = []
        for run in runs:
            self._refresh(run)
            if self.result(run, run.pruning):
                self.release([run])
            else:
                missing.append(replace(run, id=self.id_of(run)))
                self.store.register(run.key, self.id_of(run))
                self.claims.take(self.store.folder(self.id_of(run)), wait=True)
        return tuple(missing)

    def release(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.claims.release(self.store.folder(self.id_of(run)))
            self.claims.release(self.store.key_folder(run.key))

    def _refresh(self, run: Run) -> None:
        """Takes in what another process has done since this one looked."""
        known, (run_id, found) = self.record(run), self._stored(run)
        if found and (known is None or found.finished_at != known.finished_at):
            self.enter(found)
        elif run_id and not known:
            self._entries[run.key] = run_id, None

    def conflicts(self, record: Record) -> list[str]:
        """Lists the files of which a new result read another version than this study's others."""
        if self._changes.get(record.manifest) == []:
            return []
        files = (self.store.manifest(record.manifest) or Manifest()).files
        other = [n for n, own in files.items() if own == UNSTABLE or self.files.get(n, own) != own]
        if not other:
            self._changes[record.manifest] = []
            self.files |= files
        return list(map(shown, other))

    def exclude(self, run: Run) -> None:
        """The run's stored result stays, but is not this study's."""
        self._entries[run.key] = self._new_id(run), None

    def changes(self, manifest: str) -> list[tuple[str, str]] | None:
        """Lists what has changed since the manifest, or returns None if that is not stored."""
        if manifest not in self._changes:
            found = self.store.manifest(manifest)
            self._changes[manifest] = list(self.project.changes(found)) if found else None
        return self._changes[manifest]

    def is_current(self, record: Record) -> bool:
        return self.changes(record.manifest) == []

    def why_missing(self, run: Run) -> str:
        if record := self.record(run):
            return "failed before" if record.status == "failed" else "pruned by another search"
        if self.rerun_at:
            return "to train again"
        for earlier in self.history.counterparts(run):
            if not self.history.has_data_of(earlier, run):
                return f"data changed: {_differing(earlier.inputs, run.resolved.input_digests)}"
            if (changes := self.changes(earlier.manifest)) is None:
                return UNOBSERVED
            if changes:
                return describe(changes)
            if not self._is_set_up_alike(earlier, run):
                return "env or config_file changed"
            if earlier.command and earlier.config == run.resolved.config:
                return "patterns changed"
        return "new"

    def save(self) -> None:
        while self._unsaved:
            source, record, manifest = self._unsaved.pop()
            if manifest:
                self.store.write_manifest(manifest)
            self.store.copy_output(source, record.run_id)
            self.enter(self.store.write(record))

    def _entry(self, run: Run) -> tuple[str, Record | None]:
        if run.key not in self._entries:
            run_id, record = self._stored(run)
            if not (record and record.status in FINISHED) and (
                derived := self._derived(run, record)
            ):
                run_id, record = derived.run_id, derived
            self._entries[run.key] = run_id or self._new_id(run), record
            if record and record.status != "failed" and record.manifest not in self._relied_on:
                self._relied_on.add(record.manifest)
                self.files |= (self.store.manifest(record.manifest) or Manifest()).files
        return self._entries[run.key]

    def _stored(self, run: Run) -> tuple[str | None, Record | None]:
        """Finds the best current record or, failing that, an unfinished run to resume."""
        found = [(run_id, self.store.record(run_id)) for run_id in self.store.ids_of(run.key)]
        ended = [r for _, r in found if r and r.status != "failed" and self.is_current(r)]
        ended = [record for record in ended if self.rerun_at in (None, record.rerun_at)]
        if best := min(ended, key=_precedence, default=None):
            return best.run_id, best
        for run_id, record in found:
            if record.status == "failed" if record else not self.store.is_damaged(run_id):
                return run_id, record
        return None, None

    def _new_id(self, run: Run) -> str:
        """Machines with other versions of the project choose other ids, so their folders merge."""
        return digest_of([run.key, self._version, self.store.ids_of(run.key)])[:ID_LENGTH]

    @cached_property
    def _version(self) -> str:
        files, project = self.project.snapshot.files.items(), self.project
        return digest_of({project.name_of(p, False): bytes_digest(f.content) for p, f in files})

    def _derived(self, run: Run, stored: Record | None) -> Record | None:
        if self.rerun_at:
            return None
        again = self._reread(run) if self.planner.program.command else None
        is_open = stored is None or stored.status == "failed"
        return again or (self._accepted(run) if self._accept_code and is_open else None)

    def _reread(self, run: Run) -> Record | None:
        """A script is not run twice with the same arguments: what it printed is read again."""
        line = self.planner.program.command_line(run.resolved.config, seed=run.seed)
        for earlier in sorted(self.history.with_command(line, run.seed), key=_precedence):
            is_alike = earlier.inputs == run.resolved.input_digests and self.is_current(earlier)
            if (
                is_alike
                and self._is_set_up_alike(earlier, run)
                and (read := self._read_again(earlier))
            ):
                self.reread_example, (trial, refused) = earlier, read
                if trial.curve and earlier.key != run.key:
                    ending: dict[str, Any] = {
                        "status": trial.ended or "done",
                        "error": None,
                        "traceback": None,
                    }
                    ending |= {"curve": trial.curve, "refused": refused}
                    return self._derive(earlier, run, None, **ending)
        return None

    def _read_again(self, earlier: Record) -> tuple[Trial, dict[str, str]] | None:
        command, run_id = self.planner.program.command, earlier.run_id
        assert command
        log, files = self.store.log_file(run_id), self.store.files(run_id)
        return reread(command, log, files, Path(self.project.workdir))

    def _is_set_up_alike(self, earlier: Record, run: Run) -> bool:
        program, config = self.planner.program, run.resolved.config
        is_same_file = not program.config_file or earlier.config == config
        then = earlier.env, earlier.config_file
        return is_same_file and then == (
            program.environment(config, seed=run.seed),
            program.config_file,
        )

    def _accepted(self, run: Run) -> Record | None:
        command = self.planner.program.command
        for earlier in self.history.counterparts(run):
            if not (self.history.has_data_of(earlier, run) and self._is_set_up_alike(earlier, run)):
                continue
            if earlier.config != run.resolved.config and self.is_current(earlier):
                continue  # only new code can bring new settings
            curve = earlier.curve
            if command and earlier.key != run.key:  # its metrics may be those of other patterns
                trial, _ = self._read_again(earlier) or (None, {})
                if not (trial and trial.curve) and (
                    earlier.format > 1 or not self._had_patterns(earlier)
                ):
                    continue
                curve = trial.curve if trial and trial.curve else curve
            if manifest := self._adoption.manifest_for(earlier, run):
                self._changes[manifest.digest] = []
                changes = {"manifest": manifest.digest, "accepted_from": earlier.run_id}
                return self._derive(earlier, run, manifest, curve=curve, **changes)
        return None

    def _had_patterns(self, earlier: Record) -> bool:
        """Tells whether a stored plan shows that the record was read under these patterns."""
        return earlier.run_id in self._read_alike

    @cached_property
    def _read_alike(self) -> set[str]:
        plans = (p for p in self.store.plans() if p.study.patterns == self.planner.study.patterns)
        return {run_id for plan in plans for run_id in plan.run_ids}

    def _derive(self, earlier: Record, run: Run, new: Manifest | None, **changes: Any) -> Record:
        run_id, resolved = self._new_id(run), run.resolved
        record = earlier.changed(
            format=2,
            run_id=run_id,
            key=run.key,
            trainer=self.planner.study.trainer_name,
            config=resolved.config,
            inputs=resolved.input_digests,
            group=earlier.group if len(earlier.group) > 1 else [run_id],
            **changes,
        )
        self._unsaved.append((earlier.run_id, record, new))
        return record


def _precedence(record: Record) -> tuple[bool, float, datetime]:
    """The first result counts, unless a later `--rerun` has replaced it."""
    rerun = record.rerun_at.timestamp() if record.rerun_at else 0
    return record.status == "pruned", -rerun, record.finished_at


def describe(changes: list[tuple[str, str]]) -> str:
    """Describes changes in a few words, such as "code changed: train.py"."""
    kinds = {
        "variable" if k == "variables" else "code" if is_code(k, n) else "data" for k, n in changes
    }
    what = " and ".join(sorted(kinds)).replace("variable", "environment")
    return f"{what} changed: {listing(changed_names(changes), NAMES_SHOWN, ', ')}"


def _differing(then: dict[str, Any], now: dict[str, Any]) -> str:
    return ", ".join(sorted(key for key in then | now if then.get(key) != now.get(key)))

"""A worker trains one job after another. It knows nothing of Ray, so `replay` uses it too."""

import os
import platform
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.recorder import Recorder
from sweeper.dependencies.source import CODE
from sweeper.execution.archive import pack
from sweeper.execution.downloads import announced
from sweeper.execution.inputs import InputChanged, InputRef
from sweeper.execution.job import Job, Launch, Outcome
from sweeper.execution.worker.attempt import Attempt, Crashed, Running, from_trial
from sweeper.execution.worker.checkpoint_files import CheckpointFolder
from sweeper.execution.worker.environment import GPU_VARIABLES, processor, run_environment
from sweeper.execution.worker.generations import Schedule
from sweeper.execution.worker.leftovers import leftover_in
from sweeper.execution.worker.training import Request, Result
from sweeper.planning.run import Run
from sweeper.program.config_file import merged
from sweeper.sandbox.declared import TooLarge
from sweeper.sandbox.folder import Folder, collected_place
from sweeper.sandbox.outside import Writer
from sweeper.sandbox.sandbox import Sandbox
from sweeper.sandbox.suspects import Suspect
from sweeper.store.content import digest_of, save_digests
from sweeper.store.files import remove_tree
from sweeper.store.manifest import Manifest
from sweeper.store.record import Environment, Record
from sweeper.store.runs import Store
from sweeper.study.schema import Checkpoints
from sweeper.trial import Trial

FORKED_AFTER_CUDA = ("CUDA in forked subprocess", "initialization error")
NOTHING_REPORTED = "the trainer reported nothing: call trial.report(...) or return a dict"


class Worker:
    def __init__(self, launch: Launch, in_foreground: bool = False) -> None:
        """In the foreground, the run has the terminal."""
        self.launch, self.in_foreground = launch, in_foreground
        self.sees_results = launch.scratch.is_dir()
        inside = launch.scratch if self.sees_results else None
        self._scratch = Path(tempfile.mkdtemp(prefix="sweeper-", dir=inside)).resolve()
        self.store = Store(launch.results if self.sees_results else self._scratch / "results")
        self._sandbox: Sandbox | None = None
        self._kept: Running | None = None
        self._preload: list[str] | None = list(launch.preload)
        self._checked: dict[tuple[str, Path], tuple[Path, float]] = {}
        zones, self._checkpoints = launch.project.zones, self.store.root
        zones.add_store(str(self.store.root))
        if (storage := launch.checkpoints.storage) and "://" not in storage:
            zones.add_store(storage)
            self._checkpoints = Path(storage)

    def run(self, job: Job) -> Outcome:
        try:
            folder, result = self._measured(job) if job.gpus else self._train(job)
            if not (folder.problem or self.in_foreground or _broke_off(result)):
                folder.problem = self._leftover_in(job, folder)
        except Crashed as crash:
            return Outcome(records=[], crash=str(crash))
        except (InputChanged, TooLarge) as error:
            failed = Result(trials=[], error=str(error))
            return self._save(job, self._records(job, failed, None, None), None, failed, None)
        folder.recorder.installed.update(result.modules)
        manifest = folder.recorder.manifest(set(map(os.path.realpath, result.unused_modules)))
        if folder.problem:
            result = Result(trials=[], seconds=result.seconds, error=folder.problem)
        return self._save(
            job, self._records(job, result, folder, manifest), manifest, result, folder
        )

    def close(self) -> None:
        self._stop()
        remove_tree(self._scratch)

    def _measured(self, job: Job) -> tuple[Folder, Result]:
        from sweeper.execution.worker.gpu_memory import watched

        device = os.environ.get(GPU_VARIABLES[0], "0").partition(",")[0]
        # A kept process already holds its memory, which would not be seen.
        with watched(device, is_alone=job.gpus == 1 and not self._kept) as use:
            folder, result = self._train(job)
        name, share = result.gpu
        shares = [own for own in (share, use.share) if own is not None]
        result.gpu = (use.name or name) if share is None else name, max(shares, default=None)
        return folder, result

    def _train(self, job: Job) -> tuple[Folder, Result]:
        """Resumes in the folder of an earlier attempt, unless what that left makes it fail."""
        folder, is_resumed = self._folder(job, may_resume=True)
        result = self._attempt(job, folder)
        if self._preload and any(sign in (result.error or "") for sign in FORKED_AFTER_CUDA):
            self._preload = None
            self._stop()
            return self._train(job)
        if not (is_resumed and _failed_before_reporting(result)):
            return folder, result
        aside = self.store.folder(job.runs[0].id) / "earlier"
        _move(self._state_of(job), aside)
        fresh, _ = self._folder(job, may_resume=False)
        again = self._attempt(job, fresh)
        if _failed_before_reporting(again):
            self._wipe(job)
            _move(list(aside.iterdir()), aside.parent)
        remove_tree(aside)
        return fresh, again

    def _leftover_in(self, job: Job, folder: Folder) -> str | None:
        with ExitStack() as context:
            without = partial(self._run_without, job, context)
            return leftover_in(folder, self.launch, job.runs[0], self.store.leftovers, without)

    def _run_without(self, job: Job, context: ExitStack, suspect: Suspect) -> Folder | None:
        """Trains the job apart from the results, until it has written a file like the suspect's.

        Its folder lasts until the context is closed, which the next call does too.
        """
        context.close()
        results = self._scratch / "without"
        context.callback(remove_tree, results)
        launch = replace(
            self.launch, results=results, checkpoints=Checkpoints(), reuses_process=False
        )
        job = replace(job, shared_stages=frozenset())
        worker = context.enter_context(closing(Worker(launch)))
        folder, _ = worker._folder(job, may_resume=False, hidden=suspect.hidden)
        try:
            result = worker._attempt(job, folder, suspect.watch(folder.path))
        except Crashed:
            return None
        return None if _broke_off(result) else folder

    def _folder(
        self, job: Job, may_resume: bool, hidden: Iterable[str] = ()
    ) -> tuple[Folder, bool]:
        launch, store, first = self.launch, self.store, job.runs[0]
        sandbox, project = self._sandbox_for(job), launch.project
        inputs, group = job.inputs, digest_of(job.run_ids)
        found = {ref.path: self._input_path(ref) for ref in inputs.values()}
        # What was sent is named by a link, whose target would be looked for in the project.
        places = {str(path): str(at if at == path else at.resolve()) for path, at in found.items()}
        declared = [str(ref.path) for name, ref in inputs.items() if not name.startswith("sent")]
        unrecorded = [
            *declared,
            *map(os.path.realpath, declared),
            *(set(places.values()) - places.keys()),
        ]

        journal = Journal(store.journal(first.id))
        start = journal["start"].get(group)
        recorder = Recorder(project, journal, unrecorded, places)
        is_resumed = bool(start and may_resume and recorder.is_current(recorder.manifest()))
        if not is_resumed:
            self._wipe(job)
            journal, start = Journal(store.journal(first.id)), uuid.uuid4().hex[:16]
            journal.add("start", group, start)
            recorder = Recorder(project, journal, unrecorded, places)
        for run in job.runs:
            store.files(run.id).mkdir(parents=True, exist_ok=True)
        for name in ("runs", "stages")[: 1 + bool(job.shared_stages or first.generations > 1)]:
            (self._checkpoints / name).mkdir(parents=True, exist_ok=True)
        for path in hidden:
            journal.add("hidden", path)
        for download in announced(launch.scratch) if self.sees_results else job.downloads:
            path = project.path_of(download.name)
            place = collected_place(str(store.files(download.run_id)), project.workdir, path)
            if os.path.lexists(place) and (manifest := store.manifest(download.manifest)):
                recorder.adopt(manifest)
                recorder.leave_out(path)
                places[path] = place
        writer = Writer(launch.study, first.key, str(start))
        working = store.working_folder(first.id)
        return sandbox.folder(working, recorder, writer, places, launch.copied), is_resumed

    def _wipe(self, job: Job) -> None:
        for path in (*self._state_of(job), *map(self.store.files, job.run_ids[1:])):
            remove_tree(path)

    def _state_of(self, job: Job) -> list[Path]:
        store, first = self.store, job.runs[0].id
        return [store.journal(first), store.working_folder(first), store.files(first)]

    def _attempt(
        self, job: Job, folder: Folder, judge: Callable[[dict[str, float]], bool] | None = None
    ) -> Result:
        pruning = job.runs[0].pruning
        judge = judge or (pruning.judge() if pruning else None)
        launch, sandbox = self.launch, self._sandbox_for(job)
        attempt = Attempt(launch, job, self.store, folder, self.in_foreground, judge)
        for run in job.runs:
            self.store.announce(job.record(launch, run, status="running", seconds=0))
        attempt.note_progress(0)
        trials = {
            run.id: Trial(
                dir=self.store.files(run.id),
                seed=run.seed,
                device="cuda" if job.gpus else "cpu",
                cpus=launch.cpus,
                earlier_precision=job.earlier_precision,
                inputs={name: self._input_path(ref) for name, ref in job.inputs.items()},
            )
            for run in job.runs
        }
        if launch.program.config_file:
            self._give_config_file(job.runs[0].resolved.config, folder, *trials.values())
        if launch.program.command:
            result = attempt.run_script(sandbox, *trials.values())
        else:
            request = Request(
                workdir=folder.workdir,
                trials=trials,
                settings={run.id: launch.secrets.reveal(run.resolved.given) for run in job.runs},
                stage_ids={
                    run.id: {n: own for n, own in run.stage_ids.items() if n in job.shared_stages}
                    for run in job.runs
                },
                results=str(self.store.root),
                checkpoints=launch.checkpoints,
                timeout=launch.timeout,
                may_be_pruned=judge is not None,
                schedule=_schedule_of(job.runs[0], launch),
            )
            kept, self._kept = self._kept, None
            if kept:
                folder.follow(kept.folder)
            preload = [Request.__module__, *(self._preload or ())]
            result = attempt.run_function(sandbox, request, preload, kept)
            self._kept = attempt.kept
            if self._preload is not None:
                self._preload = result.preloadable
        if not self._kept:
            sandbox.datasets.remove_entries()
        folder.finish(result.modules)
        save_digests()
        return result

    def _give_config_file(self, config: dict[str, Any], folder: Folder, trial: Trial) -> None:
        launch, name = self.launch, str(self.launch.program.config_file)
        path = os.path.normpath(f"{launch.project.workdir}/{name}")
        settings = launch.program.file_settings(launch.secrets.reveal(config), **from_trial(trial))
        content = merged(launch.project.content(path), name, settings)
        for spelling in {path, os.path.realpath(path)}:
            folder.give(spelling, content)

    def _records(
        self, job: Job, result: Result, folder: Folder | None, manifest: Manifest | None
    ) -> list[Record]:
        launch, program, records = self.launch, self.launch.program, []
        code = {n: own for n, own in manifest.files.items() if n.endswith(CODE)} if manifest else {}
        python = folder.recorder.journal["python"].get("") if folder else None
        packages = {"python": python or "", "sweeper": _own_version()}
        packages |= folder.recorder.packages() if folder else {}
        for at, run in enumerate(job.runs):
            trial = result.trials[at] if at < len(result.trials) else Trial(dir=Path())
            trial.finish(has_failed=bool(result.error))
            error = (
                None if trial.ended else result.error or (None if trial.curve else NOTHING_REPORTED)
            )
            status = trial.ended or ("failed" if error else "done")
            unread = result.unread[at] if status == "done" and result.unread else []
            unread = [k for k in unread if not (program.is_placed(k) or program.is_for_file(k))]
            environment = Environment(
                host=platform.node(),
                device=result.gpu[0] if job.gpus else processor(),
                threads=launch.cpus,
                precision=trial.precision,
                device_note=trial.device_note,
                packages={name: own for name, own in packages.items() if own},
                git_commit=launch.git_commit,
                gpu_memory=result.gpu[1] if job.gpus else None,
            )
            record = job.record(
                launch,
                run,
                status=status,
                manifest=manifest.digest if manifest else "",
                code=digest_of(code)[:16],
                unread=[key for key in unread if key not in run.resolved.read_for_inputs],
                curve=trial.curve,
                refused=result.refused,
                error=error,
                traceback=error and result.traceback,
                seconds=result.seconds / len(job.runs),
                environment=environment,
            )
            records.append(record)
        return records

    def _save(
        self,
        job: Job,
        records: list[Record],
        manifest: Manifest | None,
        result: Result,
        folder: Folder | None,
    ) -> Outcome:
        """The record is on disk before the checkpoint goes, and before the driver hears of it."""
        store, first = self.store, records[0].run_id
        stops = folder is None or folder.problem is not None
        for record in records if self.launch.secrets else ():
            for path in (store.files(record.run_id), store.working_folder(record.run_id)):
                self.launch.secrets.redact_files(path)
        unsaved = Outcome(records=records, stops_study=stops, unsaved=True, manifest=manifest)
        try:
            if manifest:
                store.write_manifest(manifest)
            saved = [store.write(record) for record in records]
            if stops:
                self._wipe(job)
            elif folder and (result.is_complete or all(r.status != "failed" for r in records)):
                folder.collect(str(store.files(first)))
                store.journal(first).unlink(missing_ok=True)
                if result.obsolete_checkpoint:
                    place, run_id, name = result.obsolete_checkpoint
                    CheckpointFolder(place, "runs", run_id).delete(name)
        except OSError:
            return unsaved
        for record in records:
            store.tidy(record.run_id)
        if self.sees_results:
            return Outcome(records=saved, stops_study=stops)
        return replace(unsaved, archive=pack(store, records))

    def _sandbox_for(self, job: Job) -> Sandbox:
        environment = run_environment(
            self.launch.environment, self.launch.on_cluster, self.launch.cpus, job.gpus
        )
        if not (
            program := self.launch.program
        ).command:  # Libraries read them as they are imported.
            run, device = job.runs[0], "cuda" if job.gpus else "cpu"
            values = {"seed": run.seed, "dir": self.store.files(run.id), "cpus": self.launch.cpus}
            own = program.environment(run.resolved.config, device=device, **values)
            environment |= self.launch.secrets.reveal(own)
        if self._sandbox and self._sandbox.environment != environment:
            self._stop()
        if self._sandbox is None:
            self.launch.secrets.add_variables(environment)
            outside, may_trace = self.store.outside_files, self.launch.may_trace
            self._sandbox = Sandbox(environment, self._scratch, outside, may_trace)
        return self._sandbox

    def _stop(self) -> None:
        if self._kept:
            self._kept.kill()
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = self._kept = None

    def _input_path(self, ref: InputRef) -> Path:
        path, due = self._checked.get((ref.digest, ref.path), (None, 0.0))
        if path is None or time.monotonic() >= due:
            start, path = time.monotonic(), ref.received()
            # A folder of many files is checked only as often as costs little.
            cost = time.monotonic() - start
            self._checked[ref.digest, ref.path] = path, start + 20 * cost * (cost > 0.05)
        return path


def _schedule_of(run: Run, launch: Launch) -> Schedule | None:
    if run.generations == 1:
        return None
    settings = [launch.secrets.reveal(own.given) for own in (*run.earlier, run.resolved)]
    keys = list(map(run.key_after, range(len(settings))))
    return Schedule(settings, keys, run.generations, launch.objective)


def _failed_before_reporting(result: Result) -> bool:
    has_reported = any(trial.curve for trial in result.trials)
    return bool(result.error) and not has_reported and not str(result.error).startswith("TimedOut")


def _broke_off(result: Result) -> bool:
    return _failed_before_reporting(result) and not result.is_complete


def _move(paths: list[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for path in paths:
        with suppress(FileNotFoundError):
            remove_tree(folder / path.name)
            shutil.move(path, folder / path.name)


@cache
def _own_version() -> str:
    return version("sweeper")

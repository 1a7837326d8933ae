"""This feeds the scheduler's jobs to Ray Tune, which places them and keeps the workers."""

import logging
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.search import SearchGenerator

from sweeper.errors import Stopped
from sweeper.execution.job import Job
from sweeper.execution.machine import slots
from sweeper.execution.ray.private_api import forget_ended, pending_trials
from sweeper.execution.ray.session import cluster_nodes, dead_nodes
from sweeper.execution.ray.trainable import JobTrainable, Opaque
from sweeper.execution.scheduler import Scheduler

SETTINGS = {
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # the records are the truth, not Tune's state
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),  # the searcher keeps the queue short
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints a banner even when told to be silent
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
QUEUED_AHEAD = 2
"""Tune keeps a worker only if a trial is already waiting for it."""
SECONDS_TO_WAIT_FOR_NODES = 600
SECONDS_TO_NOTICE_A_DEATH = 90


def run_on_tune(scheduler: Scheduler) -> None:
    searcher = JobSearcher(scheduler)
    logger = logging.getLogger("ray.tune")
    with (
        tempfile.TemporaryDirectory(prefix="sweeper-", ignore_cleanup_errors=True) as scratch,
        patch.dict(os.environ, SETTINGS),
        patch.object(logger, "level", logging.CRITICAL),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            JobTrainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher.algorithm,
                scheduler=OldestFirst(searcher),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.trial_id,
                trial_dirname_creator=lambda trial: "trial",
            ),
            run_config=tune.RunConfig(
                name="jobs",
                storage_path=scratch,
                verbose=0,
                callbacks=[JobCallback(searcher), NoProgress()],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.error:
        raise searcher.error


class JobSearcher(tune.search.Searcher):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self.scheduler, self.algorithm = scheduler, SearchGenerator(self)
        self.jobs: dict[str, Job] = {}
        self._dead = dead_nodes()
        self.error: Exception | None = None
        self._launch = Opaque(ray.put(scheduler.dispatcher.launch))
        self._nodes, self._looked, self._last_fitted = cluster_nodes(), 0.0, time.monotonic()

    def suggest(self, trial_id: str) -> Any:
        placement = self.scheduler.placement
        if len(self.jobs) >= self._slots() + QUEUED_AHEAD * (not placement.is_measuring):
            return None
        if (job := self.scheduler.next_job()) is None:
            return self.FINISHED if self.scheduler.is_over else None
        self.jobs[trial_id] = job
        job.dead_nodes = self._dead if job.dead_nodes is None else job.dead_nodes
        return {
            "job": Opaque(job),
            "launch": self._launch,
            "cpus": placement.cpus,
            "gpus": job.gpus,
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if result:
            outcome, result["outcome"].content = result["outcome"].content, None
            self.ended(trial_id, lambda job: self.scheduler.finished(job, outcome))

    def ended(self, trial_id: str, handle: Callable[[Job], None]) -> None:
        try:
            handle(self.jobs.pop(trial_id))
        except Exception as error:  # raised here, Tune would take it for the trial's
            self.error = error
        if self.scheduler.is_over:
            self.algorithm.set_finished()  # or Tune sleeps a second before it asks

    def nodes_lost(self, job: Job, error: str) -> int:
        """A worker falls silent before Ray counts its node as dead, so a last retry waits."""
        may_be_its_node = "ActorUnavailableError" in error and len(self._nodes) > 1
        deadline = time.monotonic() + SECONDS_TO_NOTICE_A_DEATH * may_be_its_node
        while (lost := dead_nodes() - (job.dead_nodes or 0)) < job.crashes:
            if time.monotonic() >= deadline:
                break
            time.sleep(1)
        return lost

    def _slots(self) -> int:
        now, placement = time.monotonic(), self.scheduler.placement
        if now > self._looked + 2:
            self._nodes, self._dead, self._looked = cluster_nodes(), dead_nodes(), now
        if fitting := slots(self._nodes, placement.cpus, self.scheduler.gpus):
            self._last_fitted = now
        elif now > self._last_fitted + SECONDS_TO_WAIT_FOR_NODES:
            raise Stopped("No node that can take a run has been alive for ten minutes.")
        return fitting

    def save(self, checkpoint_path: str) -> None:
        """Saves nothing, since a study resumes from its records."""

    def __reduce__(self) -> Any:
        return object, ()  # Tune pickles its settings, for a restore that is never used


class OldestFirst(tune.schedulers.FIFOScheduler):
    """This keeps Tune's own order, but does not scan every past trial on each step."""

    def __init__(self, searcher: JobSearcher) -> None:
        super().__init__()
        self.searcher = searcher

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        forget_ended(tune_controller)
        pending = {trial.trial_id: trial for trial in pending_trials(tune_controller)}
        return next((pending[name] for name in self.searcher.jobs if name in pending), None)

    def __reduce__(self) -> Any:
        return object, ()


class NoProgress(TrialProgressCallback):
    """This replaces Tune's callback, which keeps every trial even when it prints nothing."""

    def on_trial_result(self, *_: Any, **__: Any) -> None:
        pass

    on_trial_complete = on_trial_error = on_trial_result


class JobCallback(tune.Callback):
    def __init__(self, searcher: JobSearcher) -> None:
        self.searcher = searcher

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self.searcher.scheduler.started(self.searcher.jobs[trial.trial_id])

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        searcher, text = self.searcher, str(trial.get_error() or "")
        searcher.ended(
            trial.trial_id,
            lambda job: searcher.scheduler.crashed(job, searcher.nodes_lost(job, text), text),
        )

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        if self.searcher.error:
            raise self.searcher.error
        self.searcher.scheduler.sweep.save_if_due()

    def __reduce__(self) -> Any:
        return object, ()

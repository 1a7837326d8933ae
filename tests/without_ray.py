"""The real scheduler and worker in one process, in an order of the test's choosing."""

import io
import logging
import os
import random
import sys
from contextlib import ExitStack, chdir, nullcontext, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from rich.console import Console

from sweeper.cli import run_command
from sweeper.execution.dispatcher import Dispatcher
from sweeper.execution.machine import Node
from sweeper.execution.placement import Placement
from sweeper.execution.progress import Progress
from sweeper.execution.scheduler import Scheduler
from sweeper.execution.worker.worker import Worker
from sweeper.store.view import MetricView

MACHINE = Node(cpus=8, gpus=0)
EVERY_STEP = """
    import sweeper.execution.worker.checkpoints as checkpoints
    checkpoints.MAX_SHARE_OF_TIME = float("inf")
"""
"""In a trainer, lets it keep a checkpoint after every step."""


def scheduler_of(sweep, node=MACHINE, keep_going=False):
    dispatcher = Dispatcher(sweep.planner, sweep.store.root, on_cluster=False)
    sweep.save()
    dispatcher.launch.scratch.mkdir(parents=True, exist_ok=True)
    progress = Progress(
        Console(file=io.StringIO()), sweep.store, MetricView("score"), lambda *_: "", 1
    )
    placement = Placement(sweep.study.resources, [node], on_cluster=False)
    return Scheduler(sweep, dispatcher, placement, progress, keep_going)


def work_on(scheduler, workers=1, shuffle=0, stop_after=None):
    """In place of `run_on_tune`."""
    order, under_way, ended = random.Random(shuffle), [], 0
    worker = Worker(scheduler.dispatcher.launch)
    try:
        while not scheduler.is_over and ended != stop_after:
            while len(under_way) < workers and (found := scheduler.next_job()):
                under_way.append(found)
            if under_way:
                job = under_way.pop(order.randrange(len(under_way)))
                scheduler.finished(job, worker.run(job))
                ended += 1
    finally:
        worker.close()
        scheduler.cache.claims.release_all()


def work_through(project, *overrides, workers=1, shuffle=0, stop_after=None, **options):
    """Returns the plan as it then stands."""
    with project.sweep(*overrides, accept_code=options.pop("accept_code", False)) as sweep:
        work_on(scheduler_of(sweep, **options), workers, shuffle, stop_after)
        return sweep.save()


def replace_ray(monkeypatch):
    """Ray takes seconds to start, and has tests of its own."""
    monkeypatch.setattr("sweeper.commands.run.private_ray", lambda machine: nullcontext())
    stand_in = SimpleNamespace(run_on_tune=work_on)
    monkeypatch.setitem(sys.modules, "sweeper.execution.ray.tune", stand_in)


def command_line(project, arguments):
    """Runs a command in this process, and returns its exit code and output. It draws no figure."""
    output, log = io.StringIO(), logging.getLogger("sweeper")
    with ExitStack() as context:
        replace_ray(monkeypatch := context.enter_context(pytest.MonkeyPatch.context()))
        monkeypatch.setattr("sweeper.report.results.Results.figures", lambda results: {})
        context.enter_context(patch.dict(os.environ, project.environment, clear=True))
        context.enter_context(patch.object(log, "handlers", [logging.StreamHandler(output)]))
        for manager in (chdir(project.folder), redirect_stdout(output), redirect_stderr(output)):
            context.enter_context(manager)
        with pytest.raises(SystemExit) as ended:
            run_command(arguments)
    return ended.value.code, output.getvalue()

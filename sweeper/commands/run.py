"""`sweeper run` trains what is missing, then writes the report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from rich.console import Console

from sweeper.commands.best import keep_best
from sweeper.commands.plan import announce, plan_summary
from sweeper.commands.report import Published, publish
from sweeper.commands.sweeps import open_sweep
from sweeper.errors import BadInput, BadSetting, Stopped
from sweeper.execution.machine import Node, has_local_gpu, this_machine
from sweeper.execution.placement import Placement
from sweeper.execution.ray.session import cluster_nodes, joined_cluster, private_ray
from sweeper.planning.names import with_reserved_name, with_unique_name
from sweeper.planning.sweep import Sweep
from sweeper.program.script_metrics import ENDED
from sweeper.report.axes import axes_of, describe_run
from sweeper.store.runs import Store
from sweeper.store.view import MetricView
from sweeper.study.load import StudySource, load_study


def run_study(
    source: StudySource,
    *,
    profile: str | None,
    overrides: Sequence[str],
    results: Path,
    address: str | None,
    accept_code: bool,
    keep_going: bool,
    rerun: bool,
    console: Console,
) -> Published:
    """Raises `Stopped` or `KeyboardInterrupt` after writing the report of what did finish."""
    store, rerun_at = Store(results), datetime.now(UTC) if rerun else None
    with joined_cluster(address) if address else nullcontext():

        def nodes() -> list[Node]:
            return cluster_nodes() if address else [this_machine(bool(given.study.command))]

        def has_gpu(for_script: bool) -> bool:
            return any(node.gpus for node in nodes()) if address else has_local_gpu(for_script)

        given = load_study(source, profile, overrides, has_gpu)
        with ExitStack() as context:
            loaded = with_unique_name(given, store)
            sweep = context.enter_context(open_sweep(loaded, store, has_gpu, accept_code, rerun_at))
            if sweep.missing:
                _placement(sweep, nodes(), address is not None)
            with _writing(store, BadInput):  # only now, so that a refused study leaves nothing
                loaded = with_reserved_name(given, store)
            if loaded.study.name != sweep.study.name:
                sweep = context.enter_context(
                    open_sweep(loaded, store, has_gpu, accept_code, rerun_at)
                )
            if not keep_going:
                sweep.check_patterns()
            announce(sweep, plan_summary(sweep), console)
            stop: BaseException | None = None
            if sweep.missing:
                stop = _train(sweep, nodes(), address is not None, keep_going, console)
            with _writing(store, Stopped if sweep.missing else BadInput):
                published = publish(sweep.save(), store, console, loaded)
                if loaded.study.keep_best and not stop:
                    keep_best(published, console)
            _say_where_metric_is(sweep, console)
    if stop:
        raise stop
    return published


def _say_where_metric_is(sweep: Sweep, console: Console) -> None:
    """Helps where a script ran to its end, and the study's metric was not read from it."""
    records = filter(None, map(sweep.cache.record, sweep.source.runs.values()))
    for record in records if sweep.study.command else ():
        has_ended = record.status == "done" or sweep.store.log_tail(record.run_id, 1) == ENDED
        if has_ended and (metric := sweep.lacks(record)):
            console.out(
                f"\nThe run {record.run_id[:8]} has no {metric}. {sweep.where_to_find(record)}"
            )
            return


def _train(
    sweep: Sweep, nodes: list[Node], on_cluster: bool, keep_going: bool, console: Console
) -> BaseException | None:
    """Returns what stopped the study short, if anything did."""
    from sweeper.execution.dispatcher import Dispatcher
    from sweeper.execution.progress import Progress
    from sweeper.execution.scheduler import Scheduler
    from sweeper.execution.stages import discard_stages
    from sweeper.execution.worker.checkpoint_files import check_storage

    store, placement = sweep.store, _placement(sweep, nodes, on_cluster)
    dispatcher = Dispatcher(sweep.planner, store.root, on_cluster, sweep.cache.rerun_at)
    try:
        check_storage(dispatcher.launch.checkpoints)
    except (OSError, ValueError) as error:
        raise sweep.loaded.problem("checkpoints.storage", f"cannot write there: {error}") from None
    runs = [run for group in sweep.missing for run in group]
    for run in runs:
        dispatcher.inputs(run)

    with ExitStack() as context:
        with _writing(store, BadInput):
            plan = sweep.save()
            context.enter_context(store.scratch_folder(dispatcher.launch.scratch))
        describe = partial(describe_run, plan, axes_of(plan))
        progress = Progress(console, store, MetricView.of(plan.study), describe, len(runs))
        scheduler = Scheduler(sweep, dispatcher, placement, progress, keep_going)
        context.callback(sweep.cache.claims.release_all)
        try:
            own_ray = nullcontext() if on_cluster else private_ray(nodes[0])
            with _writing(store, Stopped), progress, own_ray:
                from sweeper.execution.ray.tune import run_on_tune

                run_on_tune(scheduler)
        except (KeyboardInterrupt, Stopped) as stop:
            return stop
        except BadInput as error:  # a later point of a search needs data that cannot be prepared
            return Stopped(str(error))
    runs = list(sweep.source.runs.values())
    if all((record := sweep.cache.record(run)) and record.status != "failed" for run in runs):
        discard_stages(dispatcher.launch.checkpoints, store, runs)
    return Stopped(why) if (why := scheduler.stop_reason) else None


def _placement(sweep: Sweep, nodes: list[Node], on_cluster: bool) -> Placement:
    """Refuses a study whose runs fit on no node."""
    try:
        return Placement(sweep.study.resources, nodes, on_cluster)
    except BadSetting as error:
        raise sweep.loaded.problem(f"resources.{error.key}", error.problem) from None


@contextmanager
def _writing(store: Store, problem: type[Exception]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise problem(
            f"Cannot write to {error.filename or store.root}: {error.strerror or error}. "
            "Finished runs are kept, and the same command resumes from them."
        ) from None

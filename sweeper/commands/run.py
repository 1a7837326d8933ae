"""`sweeper run`: train what is missing, then write the report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from rich.console import Console

from sweeper.commands.plan import announce, plan_summary
from sweeper.commands.report import publish
from sweeper.errors import BadInput, BadSetting, Stopped
from sweeper.execution.machine import Node, has_local_gpu, this_machine
from sweeper.execution.ray_session import cluster_nodes, joined_cluster, private_ray
from sweeper.planning.sweep import Sweep, open_sweep
from sweeper.report.results import Results
from sweeper.store.runs import Store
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
    console: Console,
) -> Results:
    """Raises `Stopped` or `KeyboardInterrupt` after writing the report of what did finish."""
    store = Store(results)
    with joined_cluster(address) if address else nullcontext():
        nodes: Callable[[], list[Node]] = cluster_nodes if address else lambda: [this_machine()]

        def has_gpu() -> bool:
            return any(node.gpus for node in nodes()) if address else has_local_gpu()

        loaded = load_study(source, profile, overrides, has_gpu)
        with open_sweep(loaded, store, has_gpu, accept_code) as sweep:
            if not keep_going:
                sweep.refuse_blind_patterns()
            announce(sweep, plan_summary(sweep), console)
            stop: BaseException | None = None
            if sweep.first_orders:
                stop = _train(sweep, nodes(), address is not None, keep_going, console)
            with _writing(store, Stopped if sweep.first_orders else BadInput):
                published = publish(sweep.save(), store, console, loaded)
    if stop:
        raise stop
    return published


def _train(
    sweep: Sweep, nodes: list[Node], on_cluster: bool, keep_going: bool, console: Console
) -> BaseException | None:
    """Returns what stopped the study short, if anything did."""
    from sweeper.execution.agenda import Agenda
    from sweeper.execution.checkpoint_files import check_storage
    from sweeper.execution.checkpoints import discard_stages
    from sweeper.execution.dispatch import Dispatch
    from sweeper.execution.placement import Placement
    from sweeper.execution.progress import Progress
    from sweeper.execution.shared_files import discard_traces

    store, study = sweep.store, sweep.study
    try:
        placement = Placement(study.resources, nodes, on_cluster)
    except BadSetting as error:
        raise sweep.loaded.problem(f"resources.{error.key}", error.problem) from None
    dispatch = Dispatch(sweep.planner, store.root, ship=on_cluster)
    try:
        check_storage(dispatch.launch.checkpoints)
    except (OSError, ValueError) as error:
        raise sweep.loaded.problem("checkpoints.storage", f"cannot write there: {error}") from None
    runs = [run for order in sweep.first_orders for run in order.runs]
    for run in runs:
        dispatch.parcels(run)

    with ExitStack() as context:
        with _writing(store, BadInput):
            plan = sweep.save()
            dispatch.launch.token_file.touch()
        context.callback(dispatch.launch.token_file.unlink, missing_ok=True)
        context.callback(discard_traces, dispatch.launch)
        progress = Progress(console, store, plan, len(runs))
        agenda = Agenda(sweep, dispatch, placement, progress, keep_going)
        context.callback(agenda.claims.release_all)
        try:
            own_ray = nullcontext() if on_cluster else private_ray(nodes[0])
            with _writing(store, Stopped), progress, own_ray:
                from sweeper.execution.on_tune import run_on_tune

                run_on_tune(agenda)
        except (KeyboardInterrupt, Stopped) as stop:
            return stop
        except BadInput as error:  # a later draw of a search needs data that cannot be prepared
            return Stopped(str(error))
    runs = list(sweep.source.runs.values())
    if all((record := sweep.ledger.record(run)) and record.status != "failed" for run in runs):
        discard_stages(dispatch.launch.checkpoints, store, runs)
    if record := agenda.given_up:
        return Stopped(
            f"{record.traceback or record.error}\n\nStopped early: nothing has succeeded, and this "
            "error does not seem to depend on what is swept. --keep-going tries the rest anyway."
        )
    return None


@contextmanager
def _writing(store: Store, problem: type[Exception]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise problem(
            f"Cannot write to {error.filename or store.root}: {error.strerror or error}. "
            "Finished runs are kept, and the same command goes on from them."
        ) from None

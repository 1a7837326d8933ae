"""This is the command line. Each command imports what it needs, so `--help` answers at once."""

import errno
import gc
import json
import logging
import os
import shlex
import signal
import sys
import time
from collections import Counter
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeper.errors import BadInput, Stopped, suggestion

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer(
    help="Hyperparameter sweeps and ablations from one YAML file.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
RESULTS = Path("results")

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="One of the study's profiles.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Override a setting, after the profile."),
]
Results = Annotated[Path, typer.Option(metavar="DIR", help="Where records and reports go.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Viewer(StrEnum):
    optuna = "optuna"
    tensorboard = "tensorboard"


@app.command()
def run(
    study: StudyFile,
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
    address: Annotated[
        str | None, typer.Option(metavar="ADDR", help="Use this Ray cluster: HOST:PORT or auto.")
    ] = None,
    accept_code: Annotated[
        bool,
        typer.Option(
            "--accept-code", help="Reuse results from before a code change that cannot affect them."
        ),
    ] = False,
    keep_going: Annotated[
        bool,
        typer.Option("--keep-going", help="Continue even if every run fails with the same error."),
    ] = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Train finished runs again too.")] = False,
) -> None:
    """Run what is missing, then write the report."""
    from sweeper.commands.run import run_study

    done = run_study(
        study,
        profile=profile,
        overrides=overrides or [],
        results=results,
        address=address,
        accept_code=accept_code,
        keep_going=keep_going,
        rerun=rerun,
        console=_console(),
    )
    if failed := [record for record in done.records.values() if record.status == "failed"]:
        where = "" if results == RESULTS else f" --results {shlex.quote(str(results))}"
        raise Stopped(
            f"{len(failed)} of {len(done.plan.run_ids)} runs failed; the same command tries them "
            f"again. For a traceback: sweeper show {failed[0].run_id[:8]}{where}"
        )
    reported = {name for r in done.records.values() if r.status == "done" for name in r.metrics}
    for metric in (done.plan.study.metric, *done.plan.study.objectives) if reported else ():
        if metric.name not in reported and (at := done.plan.study.metric.selector):
            raise Stopped(f"No run has {metric.name} at its best {at.name}; see above.")
        if metric.name not in reported and done.plan.study.patterns:
            raise Stopped(
                f"No line that a run printed matches the pattern for {metric.name}. Fix it, and "
                f"the output is read again. To see that: sweeper show {done.plan.run_ids[0][:8]}"
            )
        if metric.name not in reported:
            near = sorted(n for n in reported if n.startswith(metric.name))[:1] or reported
            raise Stopped(f"No run reported {metric.name}{suggestion(metric.name, near)}")
        if unread := [r.run_id[:8] for r in done.records.values() if metric.name in r.refused]:
            raise Stopped(f"{metric.name} could not be read as one number in run {unread[0]}.")


@app.command()
def plan(
    study: StudyFile,
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Check a study, and say what is missing and why."""
    from sweeper.commands.plan import plan_summary, print_plan
    from sweeper.commands.sweeps import open_sweep
    from sweeper.execution.machine import has_local_gpu
    from sweeper.planning.names import with_unique_name
    from sweeper.store.runs import Store
    from sweeper.study.load import load_study

    store = Store(results)
    loaded = with_unique_name(load_study(study, profile, overrides or [], has_local_gpu), store)
    with open_sweep(loaded, store, has_local_gpu) as sweep:
        if as_json:
            print(json.dumps(plan_summary(sweep)))
        else:
            print_plan(sweep, _console())


@app.command()
def status(
    study: StudyFile,
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Show progress and failures, also while the study runs."""
    from sweeper.commands.status import print_status, status_summary
    from sweeper.commands.stored import stored_plan
    from sweeper.store.runs import Store

    store = Store(results)
    plan, _ = stored_plan(study, profile, overrides or [], store)
    summary = status_summary(plan, store)
    if as_json:
        print(json.dumps(summary))
    else:
        print_status(summary, plan, _console())


@app.command()
def report(
    study: StudyFile,
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
) -> None:
    """Write the report from the stored results, without training."""
    from sweeper.commands.report import publish
    from sweeper.commands.stored import stored_plan
    from sweeper.store.runs import Store

    store = Store(results)
    stored, loaded = stored_plan(study, profile, overrides or [], store)
    publish(stored, store, _console(), loaded, refuse_unknown_metric=True)


@app.command()
def best(
    study: StudyFile,
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Show the winner's config, command, runs and files."""
    from sweeper.commands.best import print_best
    from sweeper.commands.report import Published
    from sweeper.commands.stored import stored_plan
    from sweeper.store.runs import Store

    store = Store(results)
    plan, _ = stored_plan(study, profile, overrides or [], store)
    print_best(Published(plan, store.records_of(plan), store).results, as_json)


@app.command()
def show(run: RunId, results: Results = RESULTS) -> None:
    """Show one run's config, curve, log and provenance, and draw its figures."""
    from sweeper.commands.show import show_run
    from sweeper.store.runs import Store

    show_run(Store(results), run, _console())


@app.command()
def replay(
    run: RunId,
    results: Results = RESULTS,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the study that made the run.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Train one run again at the terminal, where breakpoint() works."""
    from sweeper.commands.replay import replay_run
    from sweeper.store.runs import Store

    replay_run(Store(results), run, study, overrides or [], _console())


@app.command()
def export(
    study: StudyFile,
    to: Annotated[Viewer, typer.Option(help="The viewer to write for.")],
    profile: Profile = None,
    overrides: Overrides = None,
    results: Results = RESULTS,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep adding to TensorBoard while the study runs.")
    ] = False,
) -> None:
    """Write a study for optuna-dashboard or TensorBoard."""
    from sweeper.commands.export import export_optuna, export_tensorboard, follow_tensorboard
    from sweeper.commands.stored import stored_plan
    from sweeper.store.runs import Store

    store = Store(results)
    stored, _ = stored_plan(study, profile, overrides or [], store)
    written = Counter[str]()
    if to is Viewer.optuna:
        viewer = ["optuna-dashboard", f"sqlite:///{export_optuna(stored, store)}"]
    else:
        viewer = ["tensorboard", "--logdir", str(export_tensorboard(stored, store, written))]
    print(f"Open it with: {shlex.join(viewer)}", flush=True)
    if follow and to is Viewer.tensorboard:
        follow_tensorboard(stored, store, written)


@app.command(context_settings={"ignore_unknown_options": True})
def init(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCRIPT [ARGUMENTS] | NAME]",
            help="A script with the arguments that it always gets, or a shipped study.",
        ),
    ] = None,
    sweep: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Translate this W&B sweep.")
    ] = None,
) -> None:
    """Write a study for your script or W&B sweep, or copy a shipped study or a starter."""
    from sweeper.commands.init import write_study

    written, notes = write_study(words or [], sweep)
    print(*notes, f"Wrote {', '.join(map(str, written))}. Next: sweeper run {written[0]}", sep="\n")


@app.command()
def check_gpu() -> None:
    """Try the GPU and its fast paths, and print what training will use."""
    from sweeper.commands.check_gpu import check_gpu

    check_gpu()


@app.command()
def schema() -> None:
    """Print the JSON Schema of study files, for an editor."""
    from sweeper.study.json_schema import study_schema

    print(json.dumps(study_schema(), indent=2))


@app.command()
def clean(
    results: Results = RESULTS,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """List the files that are no longer needed, then delete them. Records always stay."""
    from rich.filesize import decimal

    from sweeper.commands.clean import removable, size_of
    from sweeper.store.files import remove_tree
    from sweeper.store.runs import Store

    if not (kinds := removable(Store(results))):
        print("Nothing to remove.")
        return
    for kind, paths in kinds.items():
        more = [f"and {len(paths) - 10} more"] * (len(paths) > 10)
        print("\n  ".join([f"{decimal(size_of(paths))} of {kind}:", *map(str, paths[:10]), *more]))
    if yes or typer.confirm("Remove these?"):
        for path in chain(*kinds.values()):
            remove_tree(path)
        print("Removed.")


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.ignore_environment:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    logging.getLogger("sweeper").addHandler(logging.StreamHandler())
    logging.getLogger("sweeper").propagate = False
    for stream in (sys.stdout, sys.stderr):  # a locale may lack ± or λ
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _interrupt)
    gc.set_threshold(100_000)  # by default, collecting takes a tenth of the libraries' imports
    try:
        run_command(sys.argv[1:])
    finally:
        gc.freeze()  # or Python takes half a second, on its way out, to collect torch's objects


def run_command(arguments: list[str]) -> None:
    try:
        app(arguments)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EPERM):
            raise
        print(f"Cannot use {error.filename}: {error.strerror}.", file=sys.stderr)
        sys.exit(2)
    except (BadInput, Stopped) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)


def _interrupt(*_: object) -> None:
    """Stops the study, which writes a partial report. A second Ctrl-C exits at once."""
    first = time.monotonic()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGINT, lambda *_: time.monotonic() > first + 2 and os._exit(130))
    try:
        os.write(2, b"\nInterrupted. Run the same command to resume.\n")
    except OSError:  # the terminal has hung up, and the report is still to be written
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    raise KeyboardInterrupt


def _console() -> Console:
    from rich.console import Console

    return Console(highlight=False)

"""`sweeper plan` says which runs are missing and why, and how long they may take."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median
from typing import Any

from rich.console import Console

from sweeper.dependencies.project import shown
from sweeper.execution.machine import this_machine
from sweeper.planning.cache import UNOBSERVED
from sweeper.planning.groups import is_timed
from sweeper.planning.run import Run
from sweeper.planning.sweep import Sweep
from sweeper.store.plan import title_of
from sweeper.text import count, format_duration, listing, shell_line

COMMANDS_SHOWN = 10


def plan_summary(sweep: Sweep) -> dict[str, Any]:
    missing = {run.key: run for group in sweep.missing for run in group}
    reasons = Counter(sweep.cache.why_missing(run) for run in missing.values())
    if undrawn := sweep.source.undrawn:
        reasons["for the search to sample or confirm, at most"] = undrawn
    total, todo = len(sweep.source.runs) + undrawn, len(missing) + undrawn
    return {
        "study": title_of(sweep.study, sweep.loaded.profile),
        "total": total,
        "done": total - todo,
        "todo": todo,
        "reasons": dict(reasons),
    }


def announce(sweep: Sweep, summary: dict[str, Any], console: Console) -> None:
    loaded, total = sweep.loaded, count(summary["total"], "run")
    if loaded.profile and loaded.other_profiles and loaded.file:
        others = " or ".join(f"--profile {shlex.quote(name)}" for name in loaded.other_profiles)
        console.out(
            f"Profile: {loaded.profile}, by default. For another, add {others}.", style="bold"
        )
    console.out(f"{summary['study']}: {total}, {summary['done']} done, {summary['todo']} to do")
    if sweep.study.min_seeds and summary["todo"]:
        console.out(f"  More may follow, up to {len(sweep.study.seeds)} seeds a cell.")
    if pbt := sweep.study.pbt:
        console.out(
            f"  Population-based training has {pbt.generations} generations, and each"
            " member's generation counts as a run."
        )
    if set(summary["reasons"]) != {"new"}:
        for reason, runs in summary["reasons"].items():
            console.out(f"  {runs} {reason}")
    if any(reason.startswith("code changed") for reason in summary["reasons"]):
        console.out("  If the change cannot affect results, --accept-code reuses the earlier runs.")
    if any(reason.startswith("data changed") for reason in summary["reasons"]):
        console.out("  If that affects no result, list it under untracked.")
    if UNOBSERVED in summary["reasons"]:
        console.out("  If nothing has changed since they ran, --accept-code reuses them.")
    if data := [*sweep.descriptions(), *sweep.study.inputs]:
        console.out(f"Data: {listing(data, 10, ', ')}")
    if len(sweep.study.seeds) > 1 and not sweep.study.passes_seed:
        problem = (
            "The command has no {seed}, so its runs cannot follow their seeds, and no test holds."
        )
        console.out(f'{problem} Pass it, or set a config key to "{{seed}}".', style="red")


def print_plan(sweep: Sweep, console: Console) -> None:
    study, summary = sweep.study, plan_summary(sweep)
    sweep.check_patterns()
    announce(sweep, summary, console)
    if read := sorted(map(shown, sweep.cache.files)):
        console.out(f"The finished runs read: {listing(read, 10, ', ')}")
    for variant, own in study.all_variants.items():
        if fixed := [key for key in study.swept if key in own]:
            console.out(f"The variant {variant} fixes {', '.join(fixed)}, which it does not sweep.")
    if dropped := sorted(sweep.planner.dropped):
        console.out(f"Used only by the runs that have such a setting: {', '.join(dropped)}")
    if shared := _shared_runs(sweep):
        console.out(f"Cells with equal configs share runs, which saves {count(shared, 'run')}.")
    if sizes := [len(group) for group in sweep.missing if len(group) > 1]:
        console.out(f"{sum(sizes)} runs train in groups of up to {max(sizes)}.")
    for line in (*_command_lines(sweep), *_unused_fuse(sweep), *_kept_checkpoints(sweep)):
        console.out(line)
    if not this_machine(bool(study.command)).slots(study.resources.cpus, study.resources.gpus or 0):
        console.out(
            "A run asks for more than this machine has, so it needs a cluster.", style="red"
        )
    elif todo := summary["todo"]:
        console.out(_estimate(sweep, todo))


def _shared_runs(sweep: Sweep) -> int:
    if sweep.study.search:
        return 0
    return sum(len(cell.runs) for cell in sweep.source.cells) - len(sweep.source.runs)


def _command_lines(sweep: Sweep) -> Iterator[str]:
    """Yields the command of the first run of each variant."""
    if (program := sweep.planner.program).command:
        first: dict[str, Run] = {}
        for run in sweep.source.runs.values():
            first.setdefault(run.resolved.coordinates.get("variant", "The first run"), run)
        for variant, run in islice(first.items(), COMMANDS_SHOWN):
            variables = program.environment(run.resolved.config, seed=run.seed)
            words = program.command_line(run.resolved.config, seed=run.seed)
            yield f"{variant}: {shell_line(words, variables)}"


def _unused_fuse(sweep: Sweep) -> Iterator[str]:
    study = sweep.study
    obstacles = {
        "the trainer cannot train runs as a group": sweep.planner.description.varying is None,
        "a population trains each run alone": bool(study.pbt),
        "under a timeout, or to report seconds, each run trains alone": is_timed(study),
    }
    if (study.resources.fuse or 1) > 1 and (why := next(filter(obstacles.get, obstacles), None)):
        yield f"resources.fuse has no effect: {why}."


def _kept_checkpoints(sweep: Sweep) -> Iterator[str]:
    """Only the trainer knows a run's number of steps. Remote storage is too slow to ask."""
    storage = sweep.study.checkpoints.storage or ""
    if "://" in storage or not sweep.study.checkpoints.share:
        return
    place = sweep.loaded.path("checkpoints.storage", storage) if storage else sweep.store.root
    if not (place / "stages").is_dir():
        return
    from sweeper.execution.stages import kept_lengths  # numpy takes a while to import

    kept = [(group, kept_lengths(str(place), group)) for group in sweep.missing]
    if runs := sum(len(group) for group, ends in kept if ends):
        steps = listing(map(str, sorted({end for _, ends in kept for end in ends})), 5, ", ")
        yield f"{count(runs, 'run')} will resume from a kept checkpoint (step {steps}), if longer."


def _estimate(sweep: Sweep, todo: int) -> str:
    cache, runs = sweep.cache, sweep.source.runs.values()
    records = (cache.record(r) or next(iter(cache.history.counterparts(r)), None) for r in runs)
    seconds = [record.seconds for record in records if record and record.status == "done"]
    if not seconds:
        return "Time: unknown until one of these runs has finished."
    resources, machine = sweep.study.resources, this_machine(bool(sweep.study.command))
    gpus = min(machine.gpus, 1) if resources.gpus is None else resources.gpus
    jobs = todo if sweep.study.search else len(sweep.missing)
    at_once = min(jobs, max(1, machine.slots(resources.cpus, gpus)))
    each = median(seconds)
    return (
        f"Time: about {format_duration(each * todo / at_once)} of training here, {at_once} at a"
        f" time, at the median of {len(seconds)} earlier runs ({format_duration(each)})."
        " Starting and the report come on top."
    )

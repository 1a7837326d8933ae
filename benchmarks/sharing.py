"""MPFAN's μ x margin grid and its ablation, from a cold command, with sharing off and on.

The prefix allows each stage's training time once for every run but one that has the stage, spread
over all workers. That time is read from the stages' checkpoints, so both sides keep checkpoints.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.timing import STUDIES, SWEEPER, timed
from sweeper.commands.sweeps import open_sweep
from sweeper.execution.machine import this_machine
from sweeper.execution.worker.checkpoint_files import CheckpointFolder
from sweeper.planning.run import Run
from sweeper.store.runs import Store
from sweeper.study.load import load_study

NAMES = ["mpfan_mu_margin", "mpfan_ablation"]


def repeated_seconds(runs: Iterable[Run], results: Path) -> float:
    """Of training that the runs would do more than once if they shared nothing."""
    sharers: Counter[str] = Counter()
    lengths = {}
    for run in runs:
        ends = [(0.0, "")]
        for stage in run.stage_ids.values():
            folder = CheckpointFolder(str(results), "stages", stage)
            ends += [(folder.load(name)["seconds"], stage) for name in folder.names()]
        for (start, _), (end, stage) in pairwise(sorted(ends)):
            sharers[stage] += 1
            lengths[stage] = end - start
    return sum((sharers[stage] - 1) * seconds for stage, seconds in lengths.items())


@dataclass(frozen=True)
class Saving:
    """In seconds."""

    off: float
    on: float
    allowed: float


def saving(name: str, scratch: Path) -> Saving:
    file, keep = STUDIES / f"{name}.yaml", "checkpoints.keep=true"
    study = [file, "--profile=cpu", f"--set={keep}"]
    loaded, seconds, curves = load_study(file, "cpu", [keep]), {}, {}
    for share in ("false", "true"):
        store = Store(scratch / share)
        with open_sweep(loaded, store, lambda _: False, False) as sweep:
            runs = list(sweep.source.runs.values())
            for digest, _ in runs[0].resolved.inputs.values():
                sweep.planner.trainer.prepare(digest)  # or the first command alone would pay for it
        options = [f"--set=checkpoints.share={share}", "--results", store.root]
        seconds[share] = timed(*SWEEPER, "run", *study, *options).seconds
        # As text, so that NaN equals NaN.
        curves[share] = {r.key: repr(r.curve) for r in store.records(store.run_ids()).values()}
    if curves["true"] != curves["false"]:
        raise SystemExit(f"sharing changed the curves of {name}")

    resources = loaded.study.resources
    workers = min(len(runs), this_machine().slots(resources.cpus, resources.gpus or 0))
    allowed = repeated_seconds(runs, scratch / "true") / workers
    return Saving(seconds["false"], seconds["true"], allowed)

"""MPFAN's μ x margin grid and its ablation from a cold command, as shipped and each run alone."""

from pathlib import Path

from benchmarks.timing import STUDIES, SWEEPER, timed
from sweeper.commands.sweeps import open_sweep
from sweeper.store.runs import Store
from sweeper.study.load import load_study

NAMES = ["mpfan_mu_margin", "mpfan_ablation"]
PROFILE_ITERATIONS = 1000
ALONE = ["checkpoints.share=false", "resources.fuse=1", "config.train.precision=fp32"]


def seconds(name: str, iterations: int, scratch: Path) -> tuple[float, float]:
    """Returns the time of the runs alone in fp32, and then that of the study as it is."""
    file = STUDIES / f"{name}.yaml"
    with open_sweep(load_study(file, "cpu", []), Store(scratch), lambda _: False, False) as sweep:
        for digest, _ in next(iter(sweep.source.runs.values())).resolved.inputs.values():
            sweep.planner.trainer.prepare(digest)  # or the first command alone would pay for it

    def taken(folder: str, *settings: str) -> float:
        settings += ("seeds=[7]", f"config.train.iterations={iterations}")
        options = [*(f"--set={own}" for own in settings), "--results", scratch / folder]
        return timed(*SWEEPER, "run", file, "--profile=cpu", *options).seconds

    return taken("alone", *ALONE), taken("shipped")

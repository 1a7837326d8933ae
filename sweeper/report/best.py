"""This describes the winner of a study, or of each of its tasks."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeper.report.analysis import Analysis
from sweeper.store.runs import REMOVED
from sweeper.text import count


def winners(analysis: Analysis) -> Iterator[dict[str, Any]]:
    ranking, runs = analysis.ranking, analysis.values(analysis.metric.name)
    repeats = analysis.repeat_axes
    for task, cells in analysis.groups(analysis.cells, analysis.task_axes).items():
        (best,) = ranking.loc[analysis.best_first(cells)[:1]].itertuples()
        if not best.complete:
            continue
        run_ids = runs.run_id[runs.index == best.Index].tolist()
        first, folders = analysis.records[run_ids[0]], list(map(analysis.run_files, run_ids))
        rivals = ranking.index[(ranking.task == task) & (ranking.tied | ranking.unresolved)]
        caveats = ["an oracle choice: it uses test labels"] * analysis.oracle_best
        caveats += ["some runs have not ended"] * analysis.is_unfinished
        caveats += [f"{count(len(rivals), 'other cell')} may be as good"] * bool(len(rivals))
        caveats += ["keep_best removed large files; --rerun without it makes them again"] * any(
            (folder.parent / REMOVED).exists() for folder in folders
        )
        schedule = {}
        if analysis.study.pbt:
            caveats.append("config is that of the last generation; the result needs the schedule")
            schedule = {"schedule": analysis.plan.cells[best.Index].schedule}
        yield {
            "task": task or None,
            "cell": analysis.describe(best.Index, analysis.compared_axes),
            "metric": analysis.metric.name,
            "mean": best.mean,
            "std": None if math.isnan(best.std) else best.std,
            "caveats": caveats + analysis.stamp[1:],
            "config": {k: v for k, v in first.config.items() if v != "{seed}" and k not in repeats},
            **schedule,
            "command": first.command or None,
            "env": first.env,
            "run_ids": run_ids,
            "files": [str(path) for folder in folders for path in _files(folder)],
        }


def _files(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))

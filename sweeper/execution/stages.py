"""These functions let the driver list and delete the checkpoints that several runs share."""

from collections.abc import Sequence

from sweeper.execution.worker.checkpoint_files import CheckpointFolder
from sweeper.execution.worker.checkpoints import ends_in, stages_of
from sweeper.planning.run import Run
from sweeper.store.runs import Store
from sweeper.study.schema import Checkpoints
from sweeper.trainer import LENGTH


def kept_lengths(place: str, group: Sequence[Run]) -> list[int]:
    """Lists the steps at which this group, at another length, ended and kept its checkpoint."""
    stage = stages_of([run.stage_ids for run in group]).get(LENGTH)
    return ends_in(CheckpointFolder(place, "stages", stage)) if stage else []


def discard_stages(settings: Checkpoints, store: Store, runs: Sequence[Run]) -> None:
    """Deletes the shared checkpoints of a study that has finished."""
    shared = {stage for run in runs for name, stage in run.stage_ids.items() if name != LENGTH}
    shared |= {run.key for run in runs if run.generations > 1}
    for stage in () if settings.keep else shared:
        CheckpointFolder(settings.storage or str(store.root), "stages", stage).delete_all()

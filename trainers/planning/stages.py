"""Tells sweeper which runs can share the start of their training."""

from sweeper.trainer import LENGTH
from trainers.config import Config
from trainers.methods import METHODS


def late_keys(config: Config) -> dict[str, set[str]]:
    """Returns, for each stage, the keys that have no effect until it has ended."""
    method = METHODS[config.method.name]
    late = {
        stage.name: {key for later in method.stages[at:] for key in later.then}
        for at, stage in enumerate(method.stages)
    }
    if method.extendable and config.optim.schedule == "constant":
        late[LENGTH] = {"train.epochs", "train.iterations"}
    return late

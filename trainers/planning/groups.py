"""Decides which runs can train as one group, and how many of them should."""

from trainers.config import Config
from trainers.methods import METHODS

VARYING = frozenset(
    {"optim.lr", "optim.weight_decay"}
    | {f"method.{name}" for method in METHODS.values() for name in method.Settings.scalars}
)
GROUP = {"cpu": 4, "cuda": 16}
LARGEST_FIRST_MAPS = 2**19
"""Values in a batch after the first layer. Beyond it, arithmetic is all that takes time."""


def group_kind(config: Config) -> tuple[object, ...] | None:
    """Returns what a group's runs must share, such as which terms they skip at weight 0."""
    if METHODS[config.method.name].trains_alone:
        return None
    # A field that only another method lets vary must be equal here.
    return tuple(
        bool(value) if name in config.method.scalars else value
        for name, value in config.method
        if f"method.{name}" in VARYING
    )


def group_limit(config: Config, device: str) -> int:
    """Returns the size of a group.

    A method with stages gains more by sharing them, so it gets 1.
    """
    width = getattr(config.model, "width", None)  # which a pretrained backbone lacks
    if METHODS[config.method.name].stages or not width:
        return 1
    # However small its batches, a wide network has too many weights to hold four times.
    first_maps = max(config.train.batch_size, 64) * config.data.image_size**2 * width
    return GROUP[device] if first_maps <= LARGEST_FIRST_MAPS else 1

"""sweeper runs hyperparameter sweeps and ablations from one YAML file."""

from sweeper.api import load, run
from sweeper.errors import BadInput, BadSetting, Stopped
from sweeper.trainer import LENGTH, Fusing, Input, Trainer, Validator
from sweeper.trial import Trial

__all__ = [
    "LENGTH",
    "BadInput",
    "BadSetting",
    "Fusing",
    "Input",
    "Stopped",
    "Trainer",
    "Trial",
    "Validator",
    "load",
    "run",
]

"""What a trainer can tell sweeper about itself. A bare function is `Trainer(train=function)`."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, SupportsFloat

from sweeper.trial import Trial

LENGTH = "length"


@dataclass(frozen=True, kw_only=True)
class Input:
    """Data that a run reads."""

    digest: str
    """Of the content, as from `sweeper.store.content.content_digest`. Part of the run's id."""
    prepare: Callable[[], Path]
    """Returns the one file or folder that workers read, decoding into a cache if need be.

    Called before Ray starts, and only if a run that needs it is missing. Inputs with equal
    digests must prepare equal files.
    """
    description: str = ""
    """Stamped on figures and tables, such as "SVHN → MNIST". Empty for what needs no mention."""


@dataclass(frozen=True, kw_only=True)
class Fusing:
    """Lets runs that differ only in their seed and in some scalars train as one batched model."""

    varying: frozenset[str]
    """The dotted config keys that may differ within a group."""
    limit: Callable[[Any, str], int]
    """The largest useful group for a config on a device ("cpu" or "cuda"). 1 fuses nothing."""
    train: Callable[[Sequence[Any], Sequence[Trial]], None]
    kind: Callable[[Any], Hashable | None] = lambda config: ()
    """What else the configs of a group must have in common. One of kind None trains alone."""


@dataclass(frozen=True, kw_only=True)
class Validator:
    """A metric by which a config can be chosen without looking at test labels."""

    mode: Literal["max", "min"]
    caveats: Mapping[str, str] = field(default_factory=dict)
    """By dotted config key: what a report must say when this validator judges that key."""


@dataclass(frozen=True, kw_only=True)
class Trainer:
    train: Callable[[Any, Trial], Mapping[str, SupportsFloat] | None]
    """If its first parameter is annotated with a dataclass or a pydantic model, every config is
    validated against that before anything starts. Otherwise it gets a nested dict."""
    inputs: Callable[[Any], Mapping[str, Input]] | None = None
    """The data that a config reads. Called for every cell, in the study's working folder.

    An input named after a dotted config key stands for that key's value in the run's id, so
    that data can move. Raises `BadSetting` for data that is missing or unusable.
    """
    unused_modules: Callable[[Any], Collection[str]] | None = None
    """Modules that a config never runs. They, and what only they import, stay out of its id."""
    fusing: Fusing | None = None
    stages: Callable[[Any], Mapping[str, Collection[str]]] | None = None
    """For a config, by stage: the dotted keys that have no effect until that stage has ended.

    Runs that differ only in those keys train the stage once. `trial.steps` is told where each
    stage ends. The stage named `LENGTH` lists the keys that only say when training stops, so
    that a longer run goes on from a shorter one's kept checkpoint.
    """
    reusable: bool = False
    """Its modules carry nothing from one run into the next, so a worker imports them once."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """How figures name config keys and metrics. `λ_fa` is set with a subscript."""
    oracle_metrics: frozenset[str] = frozenset()
    """Metrics computed from test labels. A choice made on one is called an oracle choice."""
    task_keys: frozenset[str] = frozenset()
    """Config keys that change what a run is scored on. No best is named across their values."""
    validators: Mapping[str, Validator] = field(default_factory=dict)

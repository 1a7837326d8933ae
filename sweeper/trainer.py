"""A `Trainer` tells sweeper about itself. A bare function is `Trainer(train=function)`."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, SupportsFloat

from sweeper.trial import Trial

LENGTH = "length"


@dataclass(frozen=True, kw_only=True)
class Input:
    """An input is data that a run reads."""

    digest: str
    """This digests the content, as `sweeper.store.content.content_digest` does."""
    prepare: Callable[[], Path]
    """It returns the one file or folder that workers read, decoding into a cache if need be.

    Called before Ray starts, and only if a run that needs it is missing. Inputs with equal
    digests must prepare equal files.
    """
    description: str = ""
    """Figures and tables are stamped with this, such as "SVHN → MNIST". It may be empty."""


@dataclass(frozen=True, kw_only=True)
class Fusing:
    """This lets runs that differ only in their seed and some scalars train as one batched model."""

    varying: frozenset[str]
    """These dotted config keys may differ within a group."""
    limit: Callable[[Any, str], int]
    """It gives the largest useful group for a config on "cpu" or "cuda". 1 fuses nothing."""
    train: Callable[[Sequence[Any], Sequence[Trial]], None]
    kind: Callable[[Any], Hashable | None] = lambda config: ()
    """The configs of a group must be of one kind. One of kind None trains alone."""


@dataclass(frozen=True, kw_only=True)
class Validator:
    """A validator is a metric by which a config can be chosen without test labels."""

    mode: Literal["max", "min"]
    caveats: Mapping[str, str] = field(default_factory=dict)
    """This maps a dotted config key to what a report must say when this validator judges it."""


@dataclass(frozen=True, kw_only=True)
class Trainer:
    train: Callable[[Any, Trial], Mapping[str, SupportsFloat] | None]
    """If its first parameter is annotated with a dataclass or a pydantic model, every config is
    validated against that before anything starts. Otherwise it gets a nested dict."""
    inputs: Callable[[Any], Mapping[str, Input]] | None = None
    """It returns the data that a config reads, and is called for every cell, in the workdir.

    An input named after a dotted config key stands for that key's value in the run's id, so
    that data can move. Raises `BadSetting` for data that is missing or unusable.
    """
    unused_modules: Callable[[Any], Collection[str]] | None = None
    """It names the modules that a config never runs, so that editing them retrains nothing."""
    fusing: Fusing | None = None
    stages: Callable[[Any], Mapping[str, Collection[str]]] | None = None
    """It maps each stage of a config to the dotted keys that have no effect until that has ended.

    Runs that differ only in those keys train the stage once. `trial.steps` is told where each
    stage ends. The stage named `LENGTH` lists the keys that only say when training stops, so
    that a longer run goes on from a shorter one's kept checkpoint.
    """
    reusable: bool = False
    """Its modules carry nothing from one run into the next, so a worker imports them once."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Figures name config keys and metrics by these. `λ_fa` is set with a subscript."""
    oracle_metrics: frozenset[str] = frozenset()
    """These metrics use test labels. A choice made on one is called an oracle choice."""
    task_keys: frozenset[str] = frozenset()
    """These config keys change what a run is scored on. No best is named across their values."""
    validators: Mapping[str, Validator] = field(default_factory=dict)
    check_gpu: Callable[[], Iterable[str]] | None = None
    """`sweeper check-gpu` prints the lines that this yields, if the trainer is installed."""

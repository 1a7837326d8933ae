"""What a method is: settings, state, and phases of update steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

import torch
from torch import Tensor

from trainers.data.batches import Batch
from trainers.group import Group
from trainers.section import Section
from trainers.stack import Stack
from trainers.state import captured, restored

if TYPE_CHECKING:
    from trainers.config import Config

type Terms = dict[str, Tensor]
"""What a step measured, by metric name, one value a run. It includes `loss`."""
type Defaults = Mapping[str, Mapping[str, Any]]


class MethodSettings(Section):
    name: str

    defaults: ClassVar[Defaults]
    """The method's own values for the sections `model`, `optim` and `train`."""
    task_defaults: ClassVar[Mapping[tuple[str, str], Mapping[str, Any]]] = {}
    """Its own fields' defaults for a source and a target that need other ones."""
    scalars: ClassVar[tuple[str, ...]] = ()
    """The fields that may differ within a group. The method reads them by `group.scalar`."""
    labels: ClassVar[Mapping[str, str]] = {}
    """How figures name the method's keys and metrics."""

    def check(self, config: Config) -> None:
        """Raise `BadSetting` if the method cannot work with the other sections."""


@dataclass(frozen=True, eq=False)
class Phase:
    name: str
    iterations: int
    step: Callable[[Batch], Terms]
    accuracy_as: str | None = None
    """A second name for the target accuracy during this phase, which later phases leave alone."""


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A run from its start up to a point. Runs that differ only in later settings share it."""

    name: str
    phase: str
    """The one in which it ends."""
    length: Callable[[Any], int] | None = None
    """Of the method: how many of that phase's iterations belong to it, if not all."""
    then: tuple[str, ...]
    """The dotted keys that begin to matter once it has ended."""


def method_keys(*names: str) -> tuple[str, ...]:
    return tuple(f"method.{name}" for name in names)


class Method[S: MethodSettings](ABC):
    """Every attribute that a subclass sets is checkpointed.

    Networks, optimisers and generators must exist from `__init__` on; tensors and plain values
    may come and go. Randomness comes from `group.streams`, never from the global generator.
    """

    Settings: ClassVar[type[MethodSettings]]
    stages: ClassVar[tuple[Stage, ...]] = ()
    """In the order in which they end."""
    open_ended: ClassVar[bool] = False
    """It has one phase, whose steps ignore its length, so a longer run can go on from a shorter."""
    replayable: ClassVar[bool] = False
    """Every step makes the same calls on the same memory, and reads no value back."""
    trains_alone: ClassVar[bool] = False
    """Its networks read generated images, through which one run's NaN could reach its group."""

    encoder: Stack
    heads: list[Stack]
    """These predict, unless `features` and `classify` say otherwise."""

    def __init__(self, group: Group) -> None:
        self.group = group

    @property
    def settings(self) -> S:
        """What the runs share. Of a scalar, it tells only whether it is zero."""
        return cast(S, self.group.config.method)

    def phases(self) -> list[Phase]:
        return [Phase("train", self.group.iterations, self.step)]

    @abstractmethod
    def step(self, batch: Batch) -> Terms: ...

    def features(self, images: Tensor) -> Tensor:
        """How the network that predicts for the target sees images, as [runs, rows, features]."""
        return self.encoder(images)

    def source_features(self, images: Tensor) -> Tensor:
        """Differs from `features` where a method keeps an encoder for each domain."""
        return self.features(images)

    def classify(self, features: Tensor) -> Tensor:
        """Class probabilities from `features`, as [runs, rows, classes]."""
        return mean_prediction(self.heads, features)

    def predict(self, images: Tensor) -> Tensor:
        return self.classify(self.features(images))

    def tables(self) -> dict[str, list[Terms]]:
        """Diagnostics as rows. Each table becomes `<name>.csv` in the run's folder."""
        return {}

    def unused_so_far(self) -> set[str]:
        """Attributes that are still as they were built. Checkpoints leave them out, so that runs
        whose later settings build them differently can share a stage."""
        return set()

    def state_dict(self) -> dict[str, Any]:
        left_out = {"group", *self.unused_so_far()}
        return captured({name: value for name, value in vars(self).items() if name not in left_out})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(restored(vars(self), state, self.group.device))


def logits(heads: Sequence[Stack], features: Tensor) -> Tensor:
    """As [heads, runs, rows, classes], in fp32."""
    return torch.stack([head(features) for head in heads]).float()


def mean_prediction(heads: Sequence[Stack], features: Tensor) -> Tensor:
    return logits(heads, features).softmax(-1).mean(0)

"""Defines a method: its settings, its state, and its phases of update steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.engine.stack import Stack
from trainers.engine.state import state_of, with_state
from trainers.models.base import Network
from trainers.section import Section

type Defaults = Mapping[str, Mapping[str, Any]]


class MethodSettings(Section):
    name: str

    defaults: ClassVar[Defaults]
    """The method's own values for the sections `model`, `optim` and `train`."""
    task_defaults: ClassVar[Mapping[tuple[str, str], Mapping[str, Any]]] = {}
    """Its own fields' defaults for a source and a target that need other ones."""
    scalars: ClassVar[tuple[str, ...]] = ()
    """The fields that may differ within a group. The method reads them by `group.scalar`."""

    def check(self, model: Network) -> None:
        """Raises `BadSetting` if the method cannot work with this network."""


@dataclass(frozen=True, eq=False)
class Phase:
    name: str
    iterations: int
    step: Callable[[Batch], Terms]
    accuracy_as: str | None = None
    """A second name for the target accuracy during this phase, which later phases leave alone."""


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Marks the start of a run up to a point. Runs that differ only in later settings share it."""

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
    extendable: ClassVar[bool] = False
    """It has one phase, whose steps ignore its length, so a longer run can go on from a shorter."""
    supports_cuda_graph: ClassVar[bool] = False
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
        """Returns the settings that the runs share.

        Of a scalar, they tell only whether it is zero.
        """
        return cast(S, self.group.config.method)

    def phases(self) -> list[Phase]:
        return [Phase("train", self.group.iterations, self.step)]

    def stage_ends(self) -> dict[str, int]:
        """Returns the iteration at which each stage ends.

        A phase's last iteration is never shared, because a run that ends there adds its validators.
        """
        ends, start = {}, 0
        for phase in self.phases():
            for stage in self.stages:
                if stage.phase == phase.name:
                    length = stage.length(self) if stage.length else phase.iterations - 1
                    ends[stage.name] = start + length
            start += phase.iterations
        return ends

    @abstractmethod
    def step(self, batch: Batch) -> Terms: ...

    def features(self, images: Tensor) -> Tensor:
        """Returns the features of the network that predicts for the target, [runs, rows, size]."""
        return self.encoder(images)

    def source_features(self, images: Tensor) -> Tensor:
        """Returns the source encoder's features, which differ where each domain has an encoder."""
        return self.features(images)

    def classify(self, features: Tensor) -> Tensor:
        """Returns class probabilities from `features`, as [runs, rows, classes]."""
        return mean_prediction(self.heads, features)

    def predict(self, images: Tensor) -> Tensor:
        return self.classify(self.features(images))

    def tables(self) -> dict[str, list[Terms]]:
        """Returns diagnostic tables, each of which becomes `<name>.csv` in the run's folder."""
        return {}

    def unused_so_far(self) -> set[str]:
        """Names the attributes that are still as built. Checkpoints leave them out, so that runs
        whose later settings build them differently can share a stage."""
        return set()

    def state_dict(self) -> dict[str, Any]:
        left_out = {"group", *self.unused_so_far()}
        return state_of({name: value for name, value in vars(self).items() if name not in left_out})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(with_state(vars(self), state, self.group.device))


def logits(heads: Sequence[Stack], features: Tensor) -> Tensor:
    """Returns the heads' logits as [heads, runs, rows, classes], in fp32."""
    return torch.stack([head(features) for head in heads]).float()


def mean_prediction(heads: Sequence[Stack], features: Tensor) -> Tensor:
    return logits(heads, features).softmax(-1).mean(0)

"""Implements optimisers for a group of runs, each run with its own settings and state."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from trainers.engine.stack import Stack
from trainers.section import Fraction, Section, Weight

type Slot = tuple[Tensor, ...]
"""Some of a run's weights, their gradient, and the optimiser's state for them."""


class OptimSettings(Section):
    name: str
    lr: float = Field(gt=0)
    weight_decay: Weight = 0.0
    """The factor of an L2 penalty's gradient."""
    schedule: Literal["constant", "anneal", "taper"] = "constant"
    """`anneal` is DANN's lr / (1 + 10p)^0.75, where p is the share of the phase that is done.
    `taper` holds the rate for half of the phase, then lowers it linearly to zero."""

    def rate(self, progress: float) -> float:
        if self.schedule == "taper":
            return self.lr * min(1, 2 * (1 - progress))
        return self.lr / (1 + 10 * progress) ** 0.75 if self.schedule == "anneal" else self.lr

    def initial_state(self, weights: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def step(self, slots: Sequence[Slot], rate: float) -> None:
        """Updates all the slots in one call, so that a group launches few kernels."""
        raise NotImplementedError


class Adam(OptimSettings):
    name: Literal["adam"] = "adam"
    lr: float = Field(2e-4, gt=0)
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999

    def initial_state(self, weights: Tensor) -> list[Tensor]:
        return [torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(())]

    def step(self, slots: Sequence[Slot], rate: float) -> None:
        weights, gradients, means, squares, counts = zip(*slots, strict=True)
        torch._foreach_add_(counts, 1)
        # The kernel of torch.optim.Adam(fused=True). On a narrow network that class's bookkeeping
        # costs more than the update, and its first use imports the compiler.
        torch._fused_adam_(
            weights,
            gradients,
            means,
            squares,
            (),
            counts,
            lr=rate,
            beta1=self.beta1,
            beta2=self.beta2,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class Sgd(OptimSettings):
    name: Literal["sgd"] = "sgd"
    lr: float = Field(0.01, gt=0)
    momentum: Fraction = 0.9

    def initial_state(self, weights: Tensor) -> list[Tensor]:
        return [torch.zeros_like(weights)]

    def step(self, slots: Sequence[Slot], rate: float) -> None:
        weights, gradients, velocities = zip(*slots, strict=True)
        torch._foreach_mul_(velocities, self.momentum)
        torch._foreach_add_(velocities, gradients)
        if self.weight_decay:
            torch._foreach_add_(velocities, weights, alpha=self.weight_decay)
        torch._foreach_sub_(weights, velocities, alpha=rate)


class Optimizer:
    def __init__(self, stacks: Sequence[Stack], settings: Sequence[OptimSettings]) -> None:
        self.stacks = stacks
        self._state: list[Tensor] = []
        self._alike: dict[tuple[OptimSettings, float], list[tuple[int, Slot]]] = defaultdict(list)
        for stack in stacks:
            for (at, scale), (run, own) in product(stack.segments, enumerate(settings)):
                weights = stack.weights[run, at]
                self._state += (state := own.initial_state(weights))
                self._alike[own, scale].append((run, (weights, stack.gradients[run, at], *state)))

    def step(self, progress: float, skipped: Collection[int] = ()) -> None:
        """Updates every run but the `skipped` ones, whose weights momentum would otherwise move."""
        for (settings, scale), by_run in self._alike.items():
            if slots := [slot for run, slot in by_run if run not in skipped]:
                settings.step(slots, scale * settings.rate(progress))
        for stack in self.stacks:
            stack.refresh()

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": self._state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for own, saved in zip(self._state, state["tensors"], strict=True):
            own.copy_(saved)

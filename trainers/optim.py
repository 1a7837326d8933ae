"""Optimisers for a group of runs, each run with its own settings and state."""

from collections.abc import Mapping, Sequence
from itertools import compress, cycle
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from trainers.section import Fraction, Section, Weight
from trainers.stack import Stack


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

    def step(self, weights: Tensor, gradient: Tensor, state: list[Tensor], rate: float) -> None:
        raise NotImplementedError


class Adam(OptimSettings):
    name: Literal["adam"] = "adam"
    lr: float = Field(2e-4, gt=0)
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999

    def initial_state(self, weights: Tensor) -> list[Tensor]:
        return [torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(())]

    def step(self, weights: Tensor, gradient: Tensor, state: list[Tensor], rate: float) -> None:
        mean, square, count = state
        # The kernel of torch.optim.Adam(fused=True). On a narrow network that class's bookkeeping
        # costs more than the update, and its first use imports the compiler.
        torch._fused_adam_(
            [weights],
            [gradient],
            [mean],
            [square],
            [],
            [count.add_(1)],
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

    def step(self, weights: Tensor, gradient: Tensor, state: list[Tensor], rate: float) -> None:
        (velocity,) = state
        torch.add(gradient, velocity, alpha=self.momentum, out=velocity)
        if self.weight_decay:
            velocity.add_(weights, alpha=self.weight_decay)
        weights.sub_(velocity, alpha=rate)


class Optimizer:
    def __init__(self, stacks: Sequence[Stack], settings: Sequence[OptimSettings]) -> None:
        self.stacks = stacks
        self._slots = [
            (own, scale, weights[at], gradient[at], own.initial_state(weights[at]))
            for stack in stacks
            for at, scale in stack.segments
            for own, weights, gradient in zip(settings, stack.weights, stack.gradients, strict=True)
        ]

    def step(self, progress: float, active: Sequence[bool] = (True,)) -> None:
        """Runs that are not `active` keep their weights, which momentum would move."""
        for settings, scale, weights, gradient, state in compress(self._slots, cycle(active)):
            settings.step(weights, gradient, state, scale * settings.rate(progress))
        for stack in self.stacks:
            stack.refresh()

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": [tensor for *_, state in self._slots for tensor in state]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for own, saved in zip(self.state_dict()["tensors"], state["tensors"], strict=True):
            own.copy_(saved)

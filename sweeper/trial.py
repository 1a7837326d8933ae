"""A `Trial` is all that a trainer sees of a run while it trains."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, SupportsFloat

type Curve = list[dict[str, float]]
LOSS_NAME = re.compile(r"(^|[_/. -])loss$", re.IGNORECASE)


class RunEnded(BaseException):
    """This ends a run that diverged or was pruned. `except Exception` lets it through."""


class Stateful(Protocol):
    """This is a model, an optimiser or anything else whose state is tensors and plain values."""

    def state_dict(self) -> Mapping[str, Any]: ...

    def load_state_dict(self, state: Any, /) -> object: ...


class Stepper(Protocol):
    def __call__(
        self, count: int, *parts: Stateful, stages: Mapping[str, int] | None = None
    ) -> Iterator[int]: ...


def _count_plainly(count: int, *parts: Stateful, stages: object = None) -> Iterator[int]:
    return iter(range(count))


@dataclass(kw_only=True)
class Trial:
    """A trial is one run. `Trial(dir=...)` also works by hand, with no study around it."""

    dir: Path
    """This is the run's own folder. What the trainer writes here is kept with the record."""
    seed: int = 0
    device: str = "cpu"
    cpus: int = 1
    inputs: Mapping[str, Path] = field(default_factory=dict)
    """This says where this machine has the files that `Trainer.inputs` prepared, by name."""
    precision: str | None = None
    """The trainer sets this, say to "bf16", so that a report can tell if it mixes precisions."""
    steps: Stepper = _count_plainly
    """`for step in trial.steps(count, model, optimizer)` counts as `range(count)` does.

    Between steps it now and then checkpoints the parts, the curve and the global random state,
    and an interrupted run goes on from there. Use it once a run. Runs that train as one group
    share it. `stages` gives the number of steps after which each of `Trainer.stages` has ended.
    """
    should_prune: Callable[[Curve], bool] | None = None
    curve: Curve = field(default_factory=list)
    ended: Literal["diverged", "pruned"] | None = None

    def report(self, /, **metrics: SupportsFloat) -> None:
        """Adds one step to the curve. The last value reported of each metric is the result.

        Raises `RunEnded` when a metric named `loss` or `..._loss` is not finite, or when a search
        prunes the run. A trainer of groups catches that and goes on with the other runs.
        """
        if self.ended is None:
            step = {name: as_number(name, value) for name, value in metrics.items()}
            self.curve.append(step)
            if any(LOSS_NAME.search(name) and not math.isfinite(step[name]) for name in step):
                self.ended = "diverged"
            elif self.should_prune and self.should_prune(self.curve):
                self.ended = "pruned"
        if self.ended:
            raise RunEnded(self.ended)


def as_number(name: str, value: SupportsFloat) -> float:
    try:
        return float(value)
    except TypeError, ValueError, RuntimeError:
        raise TypeError(f"the metric {name!r} must be one number, not {value!r:.80}") from None

"""A `Trial` is all that a trainer sees of a run while it trains."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Protocol, SupportsFloat

type Curve = list[dict[str, float]]
LOSS_NAME = re.compile(r"(^|[_/. -])loss$", re.IGNORECASE)
BEST_SO_FAR = re.compile(r"best|min[_/. -]|lowest", re.IGNORECASE)
HELD_OUT = re.compile(r"val|test|dev", re.IGNORECASE)
"""Such losses may stand at infinity or NaN until the first evaluation."""
MOST_NOT_FINITE = 20
"""A loss scaler may skip over a dozen steps before it finds its scale."""
CLOCKS = ("iteration", "step", "epoch")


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
    earlier_precision: str | None = None
    """All the study's finished runs have this one. A trainer with a choice should keep to it."""
    device_note: str | None = None
    """The trainer may say here how it uses the device. That is recorded, and printed once."""
    steps: Stepper = _count_plainly
    """`for step in trial.steps(count, model, optimizer)` counts as `range(count)` does.

    Between steps it now and then checkpoints the parts, the curve and the global random state,
    and an interrupted run goes on from there. Use it once a run. Runs that train as one group
    share it. `stages` gives the number of steps after which each of `Trainer.stages` has ended.
    """
    should_prune: Callable[[Curve], bool] | None = None
    curve: Curve = field(default_factory=list)
    ended: Literal["diverged", "pruned"] | None = None

    def report(
        self, values: Mapping[str, SupportsFloat] | None = None, /, **metrics: SupportsFloat
    ) -> None:
        """Adds one step to the curve. The last value reported of each metric is the result.

        Raises `RunEnded` when a training loss stays not finite, or when a search prunes the run.
        A trainer of groups catches that and continues with the other runs.
        """
        given = {**values, **metrics} if values else metrics
        self.add_report({str(name): as_number(name, value) for name, value in given.items()})

    def add_report(self, report: dict[str, float]) -> None:
        if self.ended is None:
            self.curve.append(report)
            lost = (name for name, value in report.items() if not math.isfinite(value))
            if not math.isfinite(sum(report.values())) and any(map(self._stays_lost, lost)):
                self.ended = "diverged"
            elif self.should_prune and self.should_prune(self.curve):
                self.ended = "pruned"
        if self.ended:
            raise RunEnded(self.ended)

    def finish(self, has_failed: bool = False) -> None:
        """A run has diverged if a loss ends as NaN, or was never finite or twice not at its end."""
        for name in filter(LOSS_NAME.search, set[str]().union(*self.curve)):
            last = self._latest(name, 2)
            is_lost = math.isnan(last[0]) or not any(map(math.isfinite, last))
            if is_lost and not (BEST_SO_FAR.search(name) or (has_failed and HELD_OUT.search(name))):
                self.ended = self.ended or "diverged"

    def _stays_lost(self, name: str) -> bool:
        if not LOSS_NAME.search(name) or BEST_SO_FAR.search(name) or HELD_OUT.search(name):
            return False
        latest = self._latest(name, MOST_NOT_FINITE)
        return len(latest) == MOST_NOT_FINITE and not any(map(math.isfinite, latest))

    def _latest(self, name: str, count: int) -> list[float]:
        return list(islice((step[name] for step in reversed(self.curve) if name in step), count))


def as_number(name: str, value: SupportsFloat) -> float:
    try:
        return float(value.detach() if hasattr(value, "detach") else value)  # or PyTorch warns
    except TypeError, ValueError, RuntimeError:
        raise TypeError(f"the metric {name!r} must be one number, not {value!r:.80}") from None

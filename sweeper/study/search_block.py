"""These classes define the `search` block of a study file."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictFloat, StrictInt, model_validator

from sweeper.study.duration import Seconds
from sweeper.study.section import Section

Number = StrictInt | StrictFloat


class Dimension(Section):
    """A dimension is a range (`low` and `high`) or `choices`. A bare list means `choices`."""

    low: Number | None = None
    high: Number | None = None
    log: bool = False
    step: Annotated[Number, Field(gt=0)] | None = None
    choices: Annotated[list[Any], Field(min_length=1)] | None = None
    when: dict[str, Any] = {}
    """It is sampled only when each of these keys has this value, or one of this list."""

    @model_validator(mode="after")
    def _is_a_range_or_choices(self) -> Self:
        if self.choices is not None:
            if self.log or (self.low, self.high, self.step) != (None, None, None):
                raise ValueError("give either choices or a range, not both")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or a list of choices")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        elif self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs a low above 0, and takes no step")
        elif self.step and not self.holds(self.high):
            raise ValueError(f"steps of {self.step} from {self.low} do not arrive at {self.high}")
        return self

    @property
    def is_integer(self) -> bool:
        return all(isinstance(number, int) for number in (self.low, self.high, self.step or 1))

    def holds(self, value: Any) -> bool:
        if self.low is None or self.high is None:
            return value in (self.choices or ())
        if type(value) not in (int, float) or not self.low <= value <= self.high:
            return False
        step = self.step or (1 if self.is_integer else None)
        return step is None or not (Decimal(str(value)) - Decimal(str(self.low))) % Decimal(
            str(step)
        )


def _list_as_choices(value: Any) -> Any:
    return {"choices": value} if isinstance(value, list) else value


class Objective(Section):
    name: str
    mode: Literal["max", "min"]

    @property
    def direction(self) -> Literal["maximize", "minimize"]:
        return "maximize" if self.mode == "max" else "minimize"

    @property
    def sign(self) -> int:
        return 1 if self.mode == "max" else -1


class Metric(Objective):
    at: Literal["last", "best"] | Objective = "last"
    """A run's result is its last value, its best, or its value where another metric is best."""
    margin: float | None = Field(default=None, ge=0)
    """A cell within this of the best is as good. The default is 1% of the best mean."""

    @property
    def objective(self) -> Objective:
        return Objective(name=self.name, mode=self.mode)

    @property
    def selector(self) -> Objective | None:
        return None if self.at == "last" else self.objective if self.at == "best" else self.at


class Confirm(Section):
    top: int = Field(default=3, ge=1)
    """This many of the best points run again."""
    seeds: int = Field(default=3, ge=0)
    """They run on this many fresh seeds; 0 confirms nothing."""


class Pbt(Section):
    generations: int = Field(default=5, ge=2)
    """A run's steps are split into this many equal parts, after each of which members compete."""
    quantile: float = Field(default=0.25, gt=0, le=0.5)
    """This share of the worst is replaced by perturbed copies of as many of the best."""


class Search(Section):
    space: dict[str, Annotated[Dimension, BeforeValidator(_list_as_choices)]] = Field(min_length=1)
    trials: int | None = Field(default=None, ge=1)
    """Each variant and grid point gets this many points. Each point runs on every seed."""
    time: Seconds | None = None
    """No more points are sampled after this much training time, summed over runs."""
    objectives: list[Objective] = []
    """The default is the study's metric. Two or more give a Pareto front."""
    sampler: Literal["tpe", "random", "qmc", "cmaes", "gp", "nsga2"] = "tpe"
    pruner: Literal["none", "asha", "median"] = "none"
    start: list[dict[str, Any]] = []
    """These points are tried first."""
    seed: int = Field(default=0, ge=0)
    """This seeds the sampler."""
    parallel: int = Field(default=4, ge=1)
    """This many points run at once. A sample knows all results but the last `parallel` - 1."""
    warm_start: bool = False
    """This lets other studies' runs inside this space inform the sampler."""
    confirm: Confirm = Confirm()
    pbt: Pbt | None = None
    """This makes the search population-based training, with `trials` members."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.pbt and (self.trials or 0) < 2:
            raise ValueError("with pbt, trials is the size of the population: give at least 2")
        others = self.pruner != "none" or self.time or self.warm_start or self.objectives[1:]
        if self.pbt and others:
            raise ValueError("pbt takes a single objective, and no pruner, time or warm_start")
        if self.trials is None and self.time is None:
            raise ValueError("give a budget: trials, time or both")
        if len(self.objectives) > 1 and self.pruner != "none":
            raise ValueError("a pruner needs a single objective")
        return self

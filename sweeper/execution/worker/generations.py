"""This trains one generation of a schedule, from the checkpoint at which the one before ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sweeper.execution.worker.changed_settings import (
    replay_schedulers,
    with_new_settings,
    without_weights,
)
from sweeper.execution.worker.checkpoint_files import CheckpointFolder
from sweeper.execution.worker.checkpoints import Checkpointer
from sweeper.trial import RunEnded, Stateful

END = "end.pt"
NEEDS = "population-based training needs"


@dataclass(frozen=True)
class Schedule:
    settings: list[dict[str, Any]]
    """This and `keys` have an entry for each generation up to the run's own."""
    keys: list[str]
    generations: int
    objective: str | None
    """Each generation must report this, or it would be judged on an earlier one's value."""


class GenerationEnded(BaseException):
    """This skips what follows the loop, in a generation that is trained only to go on from."""


class GenerationCheckpointer(Checkpointer):
    def __init__(self, schedule: Schedule, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.schedule, self._last = schedule, len(schedule.keys) - 1
        self._start: dict[str, Any] | None = None
        self._facts: dict[str, Any] = {}
        self._generation, self._has_ended = 0, False

    def catch_up(self, train: Callable[[dict[str, Any]], object]) -> None:
        """Trains the earlier generations that have no checkpoint, as on a fresh seed."""
        own = CheckpointFolder(self._place, "runs", self._ids[0]), self._name
        ends = ((self._end_of(at), END) for at in reversed(range(self._last)))
        self._start = self._first_current(chain([own], ends))
        self._generation = self._start["generation"] if self._start else 0
        while self._generation < self._last:
            with suppress(GenerationEnded):
                train(self.schedule.settings[self._generation])
                self.check()
            self._generation, self._own = self._generation + 1, None

    def steps(
        self, count: int, *parts: Stateful, stages: Mapping[str, int] | None = None
    ) -> Iterator[int]:
        self._begin(parts)
        state, self._start = self._start, None
        built = without_weights([part.state_dict() for part in parts])
        generation, generations = self._generation, self.schedule.generations
        if not parts:
            raise ValueError(f"{NEEDS} trial.steps to have the model and the optimiser")
        if count < generations:
            raise ValueError(f"{count} steps cannot be split into {generations} generations")
        if state and state["count"] != count:
            raise ValueError(f"{NEEDS} one number of steps, so the space must not change it")
        if state and state["built"] != built:
            state["parts"] = with_new_settings(state["parts"], state["built"], built)
            replay_schedulers(parts, state["parts"])
        first = self._restore(state, parts) if state else 0
        self._facts = {"generation": generation, "count": count, "built": built}
        self._facts["inherited"] = state["inherited"] if state else 0
        del state

        end = count * (generation + 1) // generations
        yield from self._counted(first, end, count, parts, {})
        self._has_ended = generation == self._last
        if end < count:
            handed_on = {"generation": generation + 1, "inherited": len(self.trials[0].curve)}
            state = self._state(end, parts) | handed_on
            if not self._has_ended:
                self._start = deepcopy(state)
                raise GenerationEnded
            self._end_of(generation).save(END, state)
            if generation > 1:  # The generation that went on from it has ended by now.
                self._end_of(generation - 2).delete_all()

    def check(self) -> None:
        """Refuses the result of a trainer that did not train and score its generation."""
        (trial,), objective = self.trials, self.schedule.objective
        if trial.ended:
            raise RunEnded(trial.ended)
        if not self._has_ended:
            raise ValueError(f"{NEEDS} the trainer to loop over trial.steps to its end")
        own = trial.curve[self._facts["inherited"] :]
        if not any(objective is None or objective in report for report in own):
            what = objective or "the metric"
            raise ValueError(f"{NEEDS} {what} from every generation: report it after the loop too")

    def _state(self, step: int, parts: Sequence[Stateful]) -> dict[str, Any]:
        return super()._state(step, parts) | self._facts

    def _end_of(self, generation: int) -> CheckpointFolder:
        return CheckpointFolder(self._place, "stages", self.schedule.keys[generation])

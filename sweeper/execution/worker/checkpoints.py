"""`trial.steps` is a loop that resumes from its own checkpoint or from a shared stage."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sweeper.execution.worker.checkpoint_files import CheckpointFolder
from sweeper.execution.worker.random_state import random_state, restore_random_state
from sweeper.store.content import digest_of
from sweeper.study.schema import Checkpoints
from sweeper.trainer import LENGTH
from sweeper.trial import Stateful, Trial

MAX_SHARE_OF_TIME = 0.02


class Checkpointer:
    def __init__(
        self,
        settings: Checkpoints,
        results: str,
        stage_ids: Mapping[str, dict[str, str]],
        trials: Sequence[Trial],
        ask: Callable[[str, object], Any],
        on_progress: Callable[[float], None],
    ) -> None:
        """`ask` gets the manifest from the worker, and whether a checkpoint's is still current."""
        self.settings, self.trials, self.on_progress = settings, trials, on_progress
        self._place, self._ask = settings.storage or results, ask
        self._ids = ids = list(stage_ids)
        self._name = "checkpoint.pt" if len(ids) == 1 else f"checkpoint-{digest_of(ids)[:8]}.pt"
        self._stage_ids = stages_of(list(stage_ids.values()))
        self._own: CheckpointFolder | None = None
        self._has_own = False
        self._started, self._earlier_seconds = time.monotonic(), 0.0

    @property
    def seconds(self) -> float:
        """Returns the training time, including that before the checkpoint."""
        return self._earlier_seconds + time.monotonic() - self._started

    def start_clock(self) -> None:
        self._started = time.monotonic()

    def steps(
        self, count: int, *parts: Stateful, stages: Mapping[str, int] | None = None
    ) -> Iterator[int]:
        own = self._begin(parts)
        ends = {name: end for name, end in (stages or {}).items() if name in self._stage_ids}
        first = self._resume(own, parts, count, ends) if parts else 0
        if self.settings.keep and LENGTH in self._stage_ids:
            ends[LENGTH] = count
        yield from self._counted(first, count, count, parts, ends)

    def _begin(self, parts: Sequence[Stateful]) -> CheckpointFolder:
        if self._own is not None:
            raise RuntimeError("trial.steps can be used once a run; use range for inner loops")
        self._own, self._has_own = CheckpointFolder(self._place, "runs", self._ids[0]), bool(parts)
        return self._own

    def _counted(
        self, first: int, stop: int, count: int, parts: Sequence[Stateful], ends: Mapping[str, int]
    ) -> Iterator[int]:
        due = time.monotonic() + self.settings.every
        for step in range(first, stop):
            yield step
            done, now = step + 1, time.monotonic()
            self.on_progress(done / stop)
            if not (parts and self._own):
                continue
            for name in (name for name, end in ends.items() if end == done):
                self._stage(name).save(f"{done}.pt", self._state(done, parts))
            if now >= due if done < count else self.settings.keep and LENGTH not in ends:
                self._own.save(self._name, self._state(done, parts))
                cost = time.monotonic() - now
                due = now + cost + max(self.settings.every, cost / MAX_SHARE_OF_TIME)

    @property
    def obsolete(self) -> tuple[str, ...]:
        """Names the place, run and file of the checkpoint that can go once there is a record."""
        is_obsolete = self._own and (LENGTH in self._stage_ids or not self.settings.keep)
        return (self._place, self._ids[0], self._name) if is_obsolete and self._has_own else ()

    def _stage(self, name: str) -> CheckpointFolder:
        return CheckpointFolder(self._place, "stages", self._stage_ids[name])

    def _state(self, step: int, parts: Sequence[Stateful]) -> dict[str, Any]:
        return {
            "step": step,
            "seconds": self.seconds,
            "parts": [part.state_dict() for part in parts],
            "trials": [(trial.curve, trial.ended) for trial in self.trials],
            "random": random_state(),
            "manifest": self._ask("manifest", None),
        }

    def _resume(
        self, own: CheckpointFolder, parts: Sequence[Stateful], count: int, ends: Mapping[str, int]
    ) -> int:
        shared = [(end, name) for name, end in ends.items() if end <= count]
        if LENGTH in self._stage_ids:
            shared += [(end, LENGTH) for end in ends_in(self._stage(LENGTH)) if end < count]
        furthest = [(self._stage(name), f"{end}.pt") for end, name in sorted(shared, reverse=True)]
        state = self._first_current([(own, self._name), *furthest])
        return self._restore(state, parts) if state else 0

    def _first_current(
        self, files: Iterable[tuple[CheckpointFolder, str]]
    ) -> dict[str, Any] | None:
        states = (folder.load(name) for folder, name in files)
        state = next((s for s in states if s and self._ask("adopt", s.get("manifest", ""))), None)
        if state:
            print(f"sweeper: resuming from the checkpoint after step {state['step']}")
        return state

    def _restore(self, state: Mapping[str, Any], parts: Sequence[Stateful]) -> int:
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        for trial, (curve, ended) in zip(self.trials, state["trials"], strict=True):
            trial.curve, trial.ended = curve, ended
        restore_random_state(state["random"])
        self._earlier_seconds, self._started = state["seconds"], time.monotonic()
        return int(state["step"])


def stages_of(each: Sequence[dict[str, str]]) -> dict[str, str]:
    """A group shares nothing with others, but the same group can resume from a shorter study."""
    if len(each) == 1:
        return each[0]
    lengths = [stage_ids.get(LENGTH) for stage_ids in each]
    return {LENGTH: digest_of(lengths)[:16]} if all(lengths) else {}


def ends_in(stage: CheckpointFolder) -> list[int]:
    return [int(name.removesuffix(".pt")) for name in stage.names()]

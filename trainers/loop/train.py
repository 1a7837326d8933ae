"""The training loop of every method."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from sweeper.trial import RunEnded, Trial
from trainers.config import Config
from trainers.data.task import load_task, training_data
from trainers.engine.hardware import keep_freed_memory
from trainers.fast_paths.choice import choose_path
from trainers.loop.artifacts import save_model, save_predictions, save_tables
from trainers.loop.evaluation import are_finite, report_points, scores
from trainers.loop.history import History
from trainers.methods.base import Phase
from trainers.validators.validate import validate


def train_group(configs: Sequence[Config], trials: Sequence[Trial]) -> None:
    """Trains runs of one kind that differ only in their seeds and in scalars."""
    keep_freed_memory()
    torch.set_num_threads(trials[0].cpus)
    torch.backends.cudnn.deterministic = True
    training = Training(configs, trials)
    stages = training.method.stage_ends()
    for iteration in trials[0].steps(training.iterations, training, stages=stages):
        training.advance(iteration)
        if not training.running:
            break
    training.report_rest()
    training.save_artifacts()


class Training:
    """Takes one group through its method's phases."""

    def __init__(self, configs: Sequence[Config], trials: Sequence[Trial]) -> None:
        config, inputs, device = configs[0], trials[0].inputs, torch.device(trials[0].device)
        data, earlier = partial(training_data, inputs, config.data), trials[0].earlier_precision
        path, note = choose_path(config, len(trials), data, device, earlier)
        for trial in trials:
            trial.precision, trial.device_note = path.precision, note
        self.trials = trials
        self.task = load_task(inputs, config.data, device)
        seeds = [trial.seed for trial in trials]
        self.method, self.phases = path.build(configs, seeds, self.task.training, device)
        self.group = self.method.group
        self.iterations = sum(phase.iterations for phase in self.phases)
        test_batches = len(self.task.test) / config.train.batch_size
        self._report_points = {
            phase: report_points(phase.iterations, self.group.batches.per_epoch, test_batches)
            for phase in self.phases
        }
        self._history = History(self.iterations, len(trials), device)

    @property
    def running(self) -> bool:
        return any(trial.ended is None for trial in self.trials)

    def advance(self, iteration: int) -> None:
        phase, index = self._locate(iteration)
        self.group.progress = index / phase.iterations
        self._history.append(phase.step(self.group.batches[index]))
        if index + 1 in self._report_points[phase]:
            self._report(iteration + 1)

    def report_rest(self) -> None:
        """A generation of population-based training may end between two reports."""
        phase, index = self._locate(len(self._history) - 1)
        if self.running and index + 1 not in self._report_points[phase]:
            self._report(len(self._history))

    def save_artifacts(self) -> None:
        save_tables(self.method.tables(), self.trials)
        folders = {run: trial.dir for run, trial in enumerate(self.trials) if trial.ended is None}
        if self.group.config.train.keep_model:
            save_model(self.method, self.task, folders)
        if self.group.config.train.keep_predictions and folders:
            save_predictions(self.method, self.task, folders)

    def state_dict(self) -> dict[str, Any]:
        """Returns the state to checkpoint. Batches follow from the seed, so they need none."""
        return {"method": self.method.state_dict(), "history": self._history.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self._history.load_state_dict(state["history"])

    def _locate(self, iteration: int) -> tuple[Phase, int]:
        for phase in self.phases:
            if iteration < phase.iterations:
                return phase, iteration
            iteration -= phase.iterations
        raise IndexError("the run has ended")

    def _report(self, iteration: int) -> None:
        phase, index = self._locate(iteration - 1)
        previous = max((point for point in self._report_points[phase] if point <= index), default=0)
        means = self._history.means(index + 1 - previous)
        probabilities = self.group.infer(self.method.predict, self.task.test)
        metrics = means | scores(probabilities, self.task.test_labels)
        if phase.accuracy_as and "target_accuracy" in metrics:
            metrics[phase.accuracy_as] = metrics["target_accuracy"]
        columns = {name: values.tolist() for name, values in metrics.items()}
        rows = [{name: columns[name][run] for name in columns} for run in range(len(self.group))]
        if iteration == self.iterations:
            validators = validate(self.method, self.task.validation)
            rows = [row | own for row, own in zip(rows, validators, strict=True)]
        for trial, row, finite in zip(self.trials, rows, are_finite(probabilities), strict=True):
            if not finite:  # the last update can break the weights after its loss was taken
                row["loss"] = math.nan
            with suppress(RunEnded):
                trial.report(iteration=iteration, **row)
            # Nothing here skips a step, so weights that are not finite stay so.
            if not all(math.isfinite(row[name]) for name in row if name.endswith("loss")):
                trial.ended = "diverged"

"""Saves a run's model, predictions and diagnostics, in files that load without pickled code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sweeper.store.files import atomic_write
from sweeper.trial import Trial
from trainers.data.subsets import sample_indices
from trainers.data.task import Task
from trainers.methods.base import Method

MODEL_FILE = "model.pt"
EMBEDDED_PER_DOMAIN = 1000
UNKNOWN = -1


def save_model(method: Method, task: Task, folders: Mapping[int, Path]) -> None:
    """Saves each run's networks. `folders` maps a run's place in the group to its folder."""
    group = method.group
    for run, folder in folders.items():
        model = {
            "networks": {name: stack.exported(run) for name, stack in group.networks.items()},
            "config": group.configs[run].model_dump(),
            "classes": task.classes,
            "features": group.data.shape.features,
            "flags": _flags(method),
        }
        with atomic_write(folder / MODEL_FILE) as file:
            torch.save(model, file)


def _flags(method: Method) -> dict[str, Any]:
    """Returns the method's plain attributes, since its phase may decide which network predicts."""
    return {
        name: _flags(value) if isinstance(value, Method) else value
        for name, value in vars(method).items()
        if isinstance(value, int | str | Method)
    }


def save_predictions(method: Method, task: Task, folders: Mapping[int, Path]) -> None:
    infer, data = method.group.infer, task.training
    labels = torch.full([len(task.test)], UNKNOWN) if task.test_labels is None else task.test_labels
    probabilities = infer(method.predict, task.test).float()
    predictions = probabilities.argmax(-1)

    source_indices = sample_indices(len(data.source), EMBEDDED_PER_DOMAIN)
    target_indices = sample_indices(len(task.test), EMBEDDED_PER_DOMAIN)
    source, target = data.source.subset(source_indices), task.test.subset(target_indices)
    features = torch.cat([infer(method.source_features, source), infer(method.features, target)], 1)
    source_predictions = infer(method.predict, source).argmax(-1)

    for run, folder in folders.items():
        _save_arrays(
            folder / "predictions.npz",
            prediction=predictions[run],
            label=labels,
            probabilities=probabilities[run],
            classes=task.classes,
        )
        _save_arrays(
            folder / "embedding.npz",
            features=features[run].float(),
            domain=np.repeat([0, 1], [len(source), len(target)]),
            label=torch.cat([data.labels[source_indices].cpu(), labels[target_indices].cpu()]),
            prediction=torch.cat([source_predictions[run], predictions[run, target_indices]]),
        )


def save_tables(
    tables: Mapping[str, Sequence[Mapping[str, Tensor]]], trials: Sequence[Trial]
) -> None:
    """Writes each of a method's diagnostic tables as a CSV file."""
    for name, rows in tables.items():
        if not rows:
            continue
        for run, trial in enumerate(trials):
            lines = [",".join(f"{values[run].item():.7g}" for values in r.values()) for r in rows]
            with atomic_write(trial.dir / f"{name}.csv") as file:
                file.write("\n".join([",".join(rows[0]), *lines, ""]).encode())


def _save_arrays(path: Path, **values: Any) -> None:
    arrays = {name: own.cpu() if torch.is_tensor(own) else own for name, own in values.items()}
    with atomic_write(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)

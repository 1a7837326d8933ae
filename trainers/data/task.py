"""Loads a task in a worker, and separates the target's labels from what training sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from trainers.data.batches import TrainingData
from trainers.data.images import Features, Images, Shape
from trainers.data.inputs import SOURCE, SOURCE_TEST, TARGET, TARGET_TEST, WEIGHTS
from trainers.data.prepare import read_prepared
from trainers.data.settings import DataSettings
from trainers.data.subsets import held_out_sizes, pick_by_class, skewed_sizes

RESIDENT_SHARE = 0.1
"""A file larger than this share of a GPU's memory stays mapped, and batches are copied over."""


@dataclass(frozen=True)
class Labelled:
    images: Images
    labels: Tensor

    def subset(self, rows: Tensor) -> Labelled:
        return Labelled(self.images.subset(rows), self.labels[rows])

    def where(self, mask: Tensor) -> Labelled:
        return self.subset(mask.nonzero().squeeze(1))


@dataclass(frozen=True)
class Task:
    training: TrainingData
    validation: Labelled | None
    """Source images that training does not see."""
    test: Images
    """The target's test split; without one, the images that training adapts to."""
    test_labels: Tensor | None
    classes: list[str]


def load_task(inputs: Mapping[str, Path], data: DataSettings, device: torch.device) -> Task:
    files = {name: _resident(path, device) for name, path in inputs.items() if name != WEIGHTS}
    source, validation = _source(files, data)
    target, _ = _target(files[TARGET], data)
    test, test_labels = _target(files.get(TARGET_TEST, files[TARGET]), data)
    classes = files[SOURCE]["classes"]
    features = target.pixels.shape[1] if isinstance(target, Features) else None
    shape = Shape(data.channels, data.image_size, len(classes), features, inputs.get(WEIGHTS))
    training = TrainingData(source.images, source.labels, target, shape)
    return Task(training, validation, test, test_labels, classes)


def training_data(
    inputs: Mapping[str, Path], data: DataSettings, device: torch.device
) -> TrainingData:
    return load_task(inputs, data, device).training


def images_of(file: Mapping[str, Any], data: DataSettings) -> Images:
    if "features" in file:
        return Features(file["features"], data.channels)
    return Images(file["pixels"], data.channels, data.image_size if data.augment else None)


def _source(files: Mapping[str, Any], data: DataSettings) -> tuple[Labelled, Labelled | None]:
    def labelled(name: str) -> Labelled:
        return Labelled(images_of(files[name], data), files[name]["labels"])

    source = labelled(SOURCE)
    sizes = held_out_sizes(source.labels.bincount().tolist(), data.source_holdout)
    if not any(sizes):
        return source, labelled(SOURCE_TEST) if SOURCE_TEST in files else None
    held_out = pick_by_class(source.labels, sizes, "holdout")
    return source.where(~held_out), source.where(held_out)


def _target(file: Mapping[str, Any], data: DataSettings) -> tuple[Images, Tensor | None]:
    images, labels = images_of(file, data), file["labels"]
    if data.target_imbalance == 1:
        return images, labels
    class_sizes = labels.bincount(minlength=len(file["classes"])).tolist()
    kept = pick_by_class(labels, skewed_sizes(class_sizes, data.target_imbalance), "imbalance")
    skewed = Labelled(images, labels).where(kept)
    return skewed.images, skewed.labels


@lru_cache(maxsize=4)
def _resident(path: Path, device: torch.device) -> dict[str, Any]:
    """Loads a prepared file, and keeps it for this worker's next run.

    Its name covers its content.
    """
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    fits = path.stat().st_size < RESIDENT_SHARE * memory
    return {
        name: value.to(device)
        if isinstance(value, Tensor) and (fits or name == "labels")
        else value
        for name, value in read_prepared(path).items()
    }

"""Loads a model that a run has saved, to label new images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from trainers.config import Config
from trainers.data.batches import TrainingData
from trainers.data.image_folder import read_images
from trainers.data.images import Shape
from trainers.data.task import images_of
from trainers.engine.group import Group
from trainers.loop.artifacts import MODEL_FILE
from trainers.methods import METHODS
from trainers.models.backbones import Backbone
from trainers.models.pretrained import Pretrained

type Files = Sequence[str | Path] | Path
"""Several, or one."""


class Classifier:
    """Runs on the CPU, in fp32. It needs none of the data that the run trained on."""

    def __init__(self, run_folder: str | Path) -> None:
        saved = torch.load(Path(run_folder, MODEL_FILE), weights_only=True)
        if saved["config"]["method"]["name"] == "mpfan":
            # A model that was saved without this setting was scored by ICL's networks alone.
            saved["config"]["method"].setdefault("icl_share", 1.0)
        self.config = Config.model_validate(saved["config"])
        self.classes: list[str] = saved["classes"]
        data = self.config.data
        shape = Shape(data.channels, data.image_size, len(self.classes), saved["features"])
        group = Group([self.config], [0], self._blank(shape), torch.device("cpu"), torch.float32)
        self.method = METHODS[self.config.method.name](group)
        _set_flags(self.method, saved["flags"])
        self.networks = {name: stack.modules[0].eval() for name, stack in group.networks.items()}
        for name, network in self.networks.items():
            network.load_state_dict(saved["networks"][name])

    def probabilities(self, files: Files) -> np.ndarray:
        """Returns class probabilities as [files, classes], for image files of any size."""
        files = [files] if isinstance(files, str | Path) else files
        data, network = self.config.data, self.config.model
        kind, chunks = "pixels", read_images([*map(Path, files)], data.stored_size, data.channels)
        if isinstance(network, Backbone) and network.freeze_backbone:
            kind, chunks = "features", Pretrained(network, data.image_size).features(chunks)
        parts = (images_of({kind: chunk}, data) for chunk in chunks)
        found = [self.method.group.infer(self.method.predict, part)[0] for part in parts]
        return torch.cat([torch.empty(0, len(self.classes)), *found]).numpy()

    def predict(self, files: Files) -> list[str]:
        return [self.classes[label] for label in self.probabilities(files).argmax(1)]

    def _blank(self, shape: Shape) -> TrainingData:
        """Returns one batch of empty images, because a method cannot be built without data."""
        rows = max(self.config.train.batch_size, shape.classes)
        kind = "features" if shape.features else "pixels"
        images = images_of({kind: torch.empty(rows, 0)}, self.config.data)
        return TrainingData(images, torch.arange(rows) % shape.classes, images, shape)


def _set_flags(method: object, flags: Mapping[str, Any]) -> None:
    for name, value in flags.items():
        if isinstance(value, dict):
            _set_flags(getattr(method, name), value)
        else:
            setattr(method, name, value)

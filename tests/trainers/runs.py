"""Tiny data sets, and runs of the trainer without a study around them."""

import gzip
import io
import struct
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from scipy.io import savemat

from sweeper.trial import Trial
from trainers.config import Config
from trainers.data.task import load_task
from trainers.uda import trainer

TINY = {
    "method": {"name": "famcd"},
    "model": {"name": "famcd", "width": 2},
    "data": {"source": "svhn", "target": "mnist", "image_size": 8},
    "optim": {"lr": 1e-3},
    "train": {"iterations": 4, "batch_size": 16, "precision": "fp32"},
}


def tiny_config(**sections):
    """A section that has a `name` replaces the tiny one; any other is merged into it."""
    merged = {
        name: given if "name" in given else TINY[name] | given for name, given in sections.items()
    }
    return Config.model_validate(TINY | merged)


def prepared(config):
    return {name: part.prepare() for name, part in trainer.inputs(config).items()}


def trial_for(config, folder, **fields):
    return Trial(dir=folder, inputs=prepared(config), **fields)


def run(config, folder, **fields):
    trial = trial_for(config, folder, **fields)
    trainer.train(config, trial)
    return trial


def weights(trial):
    networks = torch.load(trial.dir / "model.pt", weights_only=True)["networks"]
    return torch.cat([value.flatten() for own in networks.values() for value in own.values()])


def run_interrupted(config, folder, after, **fields):
    """Stop before iteration `after`, then go on from a checkpoint with everything built anew."""
    checkpoint = io.BytesIO()

    class Killed(Exception):
        pass

    def first_part(count, *parts, stages):
        yield from range(after)
        torch.save([part.state_dict() for part in parts], checkpoint)
        raise Killed

    def second_part(count, *parts, stages):
        checkpoint.seek(0)
        for part, state in zip(parts, torch.load(checkpoint, weights_only=True), strict=True):
            part.load_state_dict(state)
        yield from range(after, count)

    trial = trial_for(config, folder, steps=first_part, **fields)
    try:
        trainer.train(config, trial)
    except Killed:
        trial = replace(trial, steps=second_part)
        trainer.train(config, trial)
        return trial
    raise AssertionError("the run never asked for its steps")


def bars(labels, side, seed):
    """Noisy grey images in which each class has a bright bar at a height of its own."""
    images = np.random.default_rng(seed).integers(0, 80, (len(labels), side, side), np.uint8)
    rows = np.arange(side) * 10 // side
    images[rows == np.asarray(labels)[:, None]] += 170
    return images


def write_mnist(folder, relabel=lambda labels: labels):
    raw = folder / "MNIST" / "raw"
    raw.mkdir(parents=True, exist_ok=True)
    for seed, (split, count) in enumerate({"train": 80, "t10k": 40}.items()):
        labels = (np.arange(count) % 10).astype(np.uint8)
        files = {
            "images-idx3": struct.pack(">4I", 2051, count, 28, 28) + bytes(bars(labels, 28, seed)),
            "labels-idx1": struct.pack(">2I", 2049, count) + bytes(relabel(labels)),
        }
        for kind, content in files.items():
            (raw / f"{split}-{kind}-ubyte.gz").write_bytes(gzip.compress(content, mtime=0))


def write_svhn(folder):
    for seed, (split, count) in enumerate({"train": 100, "test": 30}.items(), start=2):
        labels = np.arange(count) % 10
        images = np.stack([bars(labels, 32, seed)] * 3).transpose(2, 3, 0, 1)
        digits = np.where(labels == 0, 10, labels)[:, None]
        savemat(folder / f"{split}_32x32.mat", {"X": images, "y": digits})


def write_images(folder, classes, count=6, seed=0):
    """`count` images of each class. A class named "" puts them directly in the folder."""
    for label, name in enumerate(classes):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(bars([3 * label] * count, 20, seed + label)):
            Image.fromarray(image).save(folder / name / f"{index}.png")
    return str(folder)


def task_of(config):
    return load_task(prepared(config), config.data, torch.device("cpu"))

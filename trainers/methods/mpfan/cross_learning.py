"""Iterative Cross Learning (Yuan et al., 2018): two networks clean each other's noisy labels."""

from collections.abc import Callable
from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor

from trainers.data.augment import augmented
from trainers.data.batches import Batch
from trainers.data.seeds import sample_per_run
from trainers.engine.group import Group, Terms
from trainers.engine.optim import Adam
from trainers.losses.centroids import NO_CLASS
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Method, MethodSettings, logits, mean_prediction


class CrossLearningSettings(MethodSettings):
    icl_stages: int = Field(2, ge=0)
    """0 turns Iterative Cross Learning off."""
    icl_length: float = Field(0.3, gt=0)
    """The length of a stage, as a multiple of the adaptation's."""
    icl_lr: float = Field(1e-3, gt=0)
    """Of its Adam optimiser, with the `taper` schedule."""
    icl_with_source: bool = False
    """Each network also learns the labelled source, which a small target needs."""
    icl_share: float = Field(2 / 3, gt=0, le=1)
    """The two networks' share of the final prediction. The adapted network has the rest."""


class CrossLearning(Method[CrossLearningSettings]):
    """Trains two networks. Its features are theirs, side by side."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.streams = group.streams("icl")
        self.stages_begun = 0
        self.build_networks()

    def build_networks(self) -> None:
        """Builds a stage's two networks, each from initial weights of its own."""
        group, stage = self.group, f"icl{self.stages_begun}"
        self.encoders = [group.encoder(f"{stage}_encoder{half}") for half in range(2)]
        self.heads = group.heads(2, f"{stage}_head")
        for part in ("encoder0", "encoder1", "head0", "head1"):
            group.rename(f"{stage}_{part}", f"icl_{part}")
        adam = Adam(lr=self.settings.icl_lr, schedule="taper")
        self.optimizer = group.optimizer(*self.encoders, *self.heads, settings=adam)

    def start_stage(self, teacher: Callable[[Tensor], Tensor]) -> None:
        """Labels the target, first by the `teacher` and later by the last stage's networks."""
        group, target = self.group, self.group.data.target
        self.measured: Terms = {}
        if self.stages_begun:
            first, second = group.infer(self.predicted_classes, target).unbind(-1)
            self.labels = first.where(first == second, NO_CLASS)
            self.measured = {"icl_agreement": (first == second).float().mean(1)}
            self.build_networks()
        else:
            self.labels = group.infer(teacher, target).argmax(-1)
        self.halves = list(sample_per_run(self.streams, torch.randperm, len(target)).chunk(2, 1))
        self.stages_begun += 1

    def step(self, batch: Batch) -> Terms:
        group, terms = self.group, []
        for encoder, head, half in zip(self.encoders, self.heads, self.halves, strict=True):
            picks = sample_per_run(
                self.streams, torch.randint, half.shape[1], batch.target_indices.shape[1:]
            )
            rows = half.gather(1, picks)
            images, labels = replace(batch, target_indices=rows).target, self.draw_labels(rows)
            if self.settings.icl_with_source:
                images = torch.cat([images, batch.source], 1)
                labels = torch.cat([labels, batch.labels], 1)
            features = encoder(augmented(images, self.streams))
            terms.append(cross_entropy(logits([head], features), labels))
        loss = terms[0] + terms[1]
        group.update(loss, self.optimizer)
        return {"loss": loss, "icl_loss": loss} | self.measured

    def draw_labels(self, rows: Tensor) -> Tensor:
        """Gives a disputed image a new random label each time, since a fixed one is memorised."""
        labels, classes = self.labels.gather(1, rows), self.group.data.shape.classes
        chance = sample_per_run(self.streams, torch.randint, classes, rows.shape[1:])
        return labels.where(labels != NO_CLASS, chance)

    def predicted_classes(self, images: Tensor) -> Tensor:
        return self.head_probabilities(self.features(images)).argmax(-1).movedim(0, -1)

    def head_probabilities(self, features: Tensor) -> Tensor:
        pairs = zip(self.heads, features.chunk(2, -1), strict=True)
        return torch.stack([mean_prediction([head], own) for head, own in pairs])

    def features(self, images: Tensor) -> Tensor:
        return torch.cat([encoder(images) for encoder in self.encoders], -1)

    def classify(self, features: Tensor) -> Tensor:
        return self.head_probabilities(features).mean(0)

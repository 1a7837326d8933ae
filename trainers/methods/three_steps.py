"""The three steps of maximum classifier discrepancy (Saito et al., 2018)."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses.classification import cross_entropy
from trainers.losses.discrepancy import discrepancy_loss
from trainers.methods.base import Defaults, Method, MethodSettings, logits
from trainers.section import Count


class ThreeStepSettings(MethodSettings):
    generator_steps: Count = 4
    """How often step 3 is repeated on a batch."""
    warmup_iterations: int = Field(0, ge=0)
    """The first iterations, which take step 1 alone."""

    defaults: ClassVar[Defaults] = {
        "model": {"name": "mcd"},
        "optim": {"name": "adam", "lr": 2e-4, "weight_decay": 5e-4},
        "train": {"batch_size": 128, "iterations": 20_000},
    }


class ThreeSteps[S: ThreeStepSettings](Method[S]):
    extendable = supports_cuda_graph = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.encoder, self.heads = group.encoder(), group.heads(self.head_count())
        self.encoder_optimizer = group.optimizer(self.encoder)
        self.head_optimizer = group.optimizer(*self.heads)

    def head_count(self) -> int:
        return 2

    def step(self, batch: Batch) -> Terms:
        update = self.group.update

        # Step 1: everything learns the source (FAMCD, Eq. 1).
        terms = self.first_step_terms(batch, self.encoder(batch.source))
        update(terms["loss"], self.encoder_optimizer, self.head_optimizer)
        if batch.index < self.settings.warmup_iterations:
            return terms

        # Step 2: the heads learn to disagree on the target (Eq. 6).
        with torch.no_grad():
            source = self.encoder(batch.source)
        target = self.encoder(batch.target)
        loss = self.classification(source, batch.labels) - self.discrepancy(target.detach())
        update(loss, self.head_optimizer)

        # Step 3: the encoder learns to make them agree (Eq. 9). Step 2 left it as it was, so
        # the first repeat needs no new features.
        for repeat in range(self.settings.generator_steps):
            discrepancy = self.discrepancy(self.encoder(batch.target) if repeat else target)
            update(discrepancy, self.encoder_optimizer)
        return terms | {"discrepancy_loss": discrepancy}

    def first_step_terms(self, batch: Batch, source: Tensor) -> Terms:
        loss = self.classification(source, batch.labels)
        return {"loss": loss, "classification_loss": loss}

    def classification(self, features: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits(self.heads, features), labels)

    def discrepancy(self, features: Tensor) -> Tensor:
        return discrepancy_loss(logits(self.heads, features))

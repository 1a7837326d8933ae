"""MSTN (Xie et al., 2018): DANN, and moving class centroids that are drawn together."""

from typing import Literal

import torch
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses import centroids
from trainers.losses.adversarial import ramp
from trainers.losses.classification import cross_entropy
from trainers.methods.base import logits
from trainers.methods.reversal import Reversal, SemanticSettings
from trainers.section import Fraction


class MstnSettings(SemanticSettings):
    name: Literal["mstn"] = "mstn"
    align_on: Literal["features", "logits"] = "logits"
    """What the discriminator reads, and where the centroids lie."""
    centroid_momentum: Fraction = 0.7
    """The share of a centroid that outlasts a batch."""


class Mstn(Reversal[MstnSettings]):
    Settings = MstnSettings

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.centroids = {key: torch.zeros((), device=group.device) for key in ("source", "target")}

    def step(self, batch: Batch) -> Terms:
        settings, features = self.settings, self.encoder(batch.source)
        classification = cross_entropy(logits(self.heads, features), batch.labels)
        if not settings.adapts:
            return self.update_jointly(classification)

        strength, target_features = ramp(self.group.progress), self.encoder(batch.target)
        source, target = (settings.aligned(self.heads, f) for f in (features, target_features))
        domain = self.domain_loss(source, target, strength) if settings.adversarial_weight else None
        if not settings.centroid_weight:
            return self.update_jointly(classification, domain)

        pseudo_labels = self.classify(target_features.detach()).argmax(-1)
        source, target = (
            self.update_centroids("source", source, batch.labels),
            self.update_centroids("target", target, pseudo_labels),
        )
        every_class = torch.ones_like(source[..., 0], dtype=torch.bool)
        semantic = centroids.semantic_loss(source, target, every_class)
        return self.update_jointly(classification, domain, semantic, strength)

    def update_centroids(self, domain: str, features: Tensor, labels: Tensor) -> Tensor:
        means, seen = centroids.class_means(features, labels, self.group.data.shape.classes)
        momentum = self.settings.centroid_momentum
        moved = centroids.moving_average(self.centroids[domain], means, seen, momentum)
        self.centroids[domain] = moved.detach()
        return moved

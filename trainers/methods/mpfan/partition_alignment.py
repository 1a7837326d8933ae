"""MPFAN's step 3: each target partition is drawn to the nearest source partition of its class."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from trainers.engine.group import Group, Terms
from trainers.engine.state import state_of, with_state
from trainers.losses import centroids
from trainers.losses.centroids import NO_CLASS, other_class, same_class
from trainers.methods.base import MethodSettings
from trainers.methods.mpfan.clustering import Splitter, clusters, partition, whole
from trainers.section import Fraction, Weight


class PartitionSettings(MethodSettings):
    partitions: Literal["hdbscan", "single"] = "hdbscan"
    """`single` has one partition a class, at its mean."""
    cluster_share: Fraction = 0.05
    """The smallest cluster, as a share of its class. It is never below 5 images."""
    allow_single_cluster: bool = False
    """HDBSCAN's option. With it a class nearly always gives one partition: its densest part."""
    pruning: bool = True
    """Align only the target images that resemble a source partition of their class."""
    mu: Weight = 0.8
    """Pruning asks for a cosine similarity of sigmoid(μ) - 0.01."""
    centroid_weight: Weight = 1.0
    """The weight of the pull towards the nearest source partition of the same class."""
    centroid_momentum: Fraction = 0.7
    """The share of a target centroid that outlasts a batch."""
    contrastive_weight: Weight = 1.0
    """The weight of the push away from the source partitions of other classes."""
    margin: Weight = 0.5
    """The squared distance between unit-length centroids below which they push."""

    def splitter(self) -> Splitter:
        if self.partitions == "single":
            return whole
        return partial(clusters, share=self.cluster_share, allow_single=self.allow_single_cluster)


class PartitionAlignment:
    def __init__(self, group: Group, settings: PartitionSettings) -> None:
        self.group, self.settings = group, settings
        self.centroids: dict[str, Tensor] = {}
        self.classes: dict[str, Tensor] = {}
        self.rounds: list[Terms] = []
        """What each round found, which shows a setting that does nothing."""

    def start_round(
        self, source: Tensor, labels: Tensor, target: Tensor, pseudo_labels: Tensor
    ) -> None:
        found: Terms = {}
        self.rounds.append(found)
        found["threshold"] = centroids.threshold(self.group.scalar("mu"))[:, 0]
        found |= self._cluster("source", source, labels)
        pseudo_labels = self._pruned(target, pseudo_labels)
        found["kept_share"] = (pseudo_labels != NO_CLASS).float().mean(1)
        found |= self._cluster("target", target, pseudo_labels)
        margin = self.group.scalar("margin")
        inside = centroids.margin_violations(
            self.centroids["target"], self.centroids["source"], margin
        )
        pairs = other_class(self.classes["target"], self.classes["source"])
        found["margin_share"] = centroids.masked_mean(inside > 0, pairs)

    def losses(self, features: Tensor, pseudo_labels: Tensor) -> tuple[Terms, Tensor]:
        """Moves the target centroids by a batch. Also tells which runs kept any of its rows."""
        source, old, classes = self.centroids["source"], self.centroids["target"], self.classes
        allowed = same_class(self._pruned(features.detach(), pseudo_labels), classes["target"])
        owners = centroids.nearest(features, old, allowed)
        means, seen = centroids.class_means(features, owners, old.shape[1])
        target = centroids.moving_average(old, means, seen, self.settings.centroid_momentum)
        self.centroids["target"] = target.detach()

        moved, terms = classes["target"].where(seen, NO_CLASS), {}
        if self.settings.centroid_weight:
            same = same_class(moved, classes["source"])
            shares = centroids.class_shares(owners, classes["target"])
            terms["centroid"] = centroids.centroid_loss(target, source, same, shares)
        if self.settings.contrastive_weight:
            other, margin = other_class(moved, classes["source"]), self.group.scalar("margin")
            terms["contrastive"] = centroids.contrastive_loss(target, source, other, margin)
        return terms, seen.any(1)

    def state_dict(self) -> dict[str, Any]:
        return state_of({name: vars(self)[name] for name in ("centroids", "classes", "rounds")})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(with_state(None, state, self.group.device))

    def _cluster(self, domain: str, features: Tensor, labels: Tensor) -> Terms:
        split = self.settings.splitter()
        self.centroids[domain], self.classes[domain], noise = partition(features, labels, split)
        count = (self.classes[domain] != NO_CLASS).sum(1)
        return {f"{domain}_partitions": count, f"{domain}_noise_share": noise}

    @torch.no_grad()
    def _pruned(self, features: Tensor, pseudo_labels: Tensor) -> Tensor:
        """Replaces the pseudo-labels of images far from the source by `NO_CLASS` (Eq. 6 and 7)."""
        if not self.settings.pruning:
            return pseudo_labels
        same = same_class(pseudo_labels, self.classes["source"])
        similarity = centroids.similarity(features, self.centroids["source"], same)
        return pseudo_labels.where(similarity > self.rounds[-1]["threshold"].unsqueeze(1), NO_CLASS)

"""PFAN (Chen et al., 2019): aligns class prototypes, on target images from easy to hard."""

from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses import centroids
from trainers.losses.adversarial import ramp
from trainers.losses.centroids import NO_CLASS
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Stage, logits, method_keys
from trainers.methods.reversal import Reversal, SemanticSettings
from trainers.section import Count, Fraction, Weight


class PfanSettings(SemanticSettings):
    name: Literal["pfan"] = "pfan"
    align_on: Literal["features", "logits"] = "logits"
    """What the discriminator reads, and where the prototypes lie."""
    warmup_share: Fraction = 0.2
    """The share of the run that trains on the source alone."""
    align_every: Count = 100
    """The iterations of a round, over which the paper's rule averages."""
    mu: Weight = 0.8
    """A target image takes part if its cosine with a prototype reaches sigmoid(μ) - 0.01."""
    temperature: float = Field(1.8, gt=0)
    """Divides the source logits, so that the classifier saturates later."""
    centroid_momentum: Fraction | None = 0.7
    """The share of a prototype that outlasts a batch, as in MSTN. null takes the paper's rule."""

    scalars: ClassVar = (*SemanticSettings.scalars, "mu")


class Pfan(Reversal[PfanSettings]):
    Settings = PfanSettings

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.prototypes: dict[str, dict[str, Tensor]] = {}

    def warmup(self) -> int:
        return int(self.settings.warmup_share * self.group.iterations)

    stages = (
        Stage(
            name="warm-up",
            phase="train",
            length=warmup,
            then=method_keys("adversarial_weight", "centroid_weight", "align_every", "mu"),
        ),
    )

    def step(self, batch: Batch) -> Terms:
        settings, warmup = self.settings, self.warmup()
        since = batch.index - warmup
        features = self.encoder(batch.source)
        softened = logits(self.heads, features) / settings.temperature
        classification = cross_entropy(softened, batch.labels)
        if since < 0 or not settings.adapts:
            return self.update_jointly(classification)

        strength, domain, gap = ramp(since / (self.group.iterations - warmup)), None, None
        new_round = since % settings.align_every == 0
        source, target = settings.aligned(self.heads, features), self.aligned(batch.target)
        prototypes, known = self.update_centroids("source", source, batch.labels, new_round)
        pseudo_labels = self.easy_pseudo_labels(target, prototypes, known)
        kept = pseudo_labels != NO_CLASS
        if settings.adversarial_weight:
            domain = self.domain_loss(source, target, strength, kept)
        if settings.centroid_weight:
            target_prototypes, seen = self.update_centroids(
                "target", target, pseudo_labels, new_round
            )
            gap = centroids.semantic_loss(prototypes, target_prototypes, seen)
        terms = self.update_jointly(classification, domain, gap, strength)
        return terms | {"kept_share": kept.float().mean(1)}

    @torch.no_grad()
    def easy_pseudo_labels(self, target: Tensor, prototypes: Tensor, known: Tensor) -> Tensor:
        """Returns the class of the most similar source prototype, if it is similar enough."""
        cosines = centroids.cosines(target, prototypes).where(known.unsqueeze(1), -1)
        similarity, pseudo_labels = cosines.max(-1)
        return pseudo_labels.where(
            similarity >= centroids.threshold(self.group.scalar("mu")), NO_CLASS
        )

    def update_centroids(
        self, domain: str, features: Tensor, labels: Tensor, new_round: bool
    ) -> tuple[Tensor, Tensor]:
        """Moves the prototypes by a batch. Also tells which classes have had any rows so far.

        The paper's rule is c = ρ² a + (1 - ρ²) c, where a averages the round's batch means and
        ρ = cos(a, c).
        """
        means, seen = centroids.class_means(features, labels, self.group.data.shape.classes)
        zeros = torch.zeros_like(means)
        old = self.prototypes.setdefault(domain, {"global": zeros, "known": torch.zeros_like(seen)})
        start = old["global"].where(old["known"].unsqueeze(-1), means.detach())
        momentum: float | Tensor | None = self.settings.centroid_momentum
        if momentum is None:
            if new_round:
                old.update({"sum": zeros, "batches": zeros[..., :1]})
            total, batches = old["sum"] + means, old["batches"] + seen.unsqueeze(-1)
            old.update({"sum": total.detach(), "batches": batches})
            means = total / batches.clamp_min(1)
            momentum = 1 - F.cosine_similarity(means.detach(), start, dim=-1).unsqueeze(-1).square()
        moved = centroids.moving_average(start, means, seen, momentum)
        old.update({"global": moved.detach(), "known": old["known"] | seen})
        return moved, old["known"]

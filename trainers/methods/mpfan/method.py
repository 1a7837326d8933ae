"""MPFAN (Sukhija et al.): ADDA that also aligns the partitions of each class, followed by ICL."""

from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from trainers.data.batches import Batch
from trainers.engine.group import Group, Terms
from trainers.losses import adversarial
from trainers.losses.adversarial import ramp
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Phase, Stage, logits, method_keys
from trainers.methods.mpfan.cross_learning import CrossLearning, CrossLearningSettings
from trainers.methods.mpfan.partition_alignment import PartitionAlignment, PartitionSettings
from trainers.methods.mpfan.sampling import ClassBalancedSampler, indices_by_class, subset
from trainers.methods.two_encoders import TwoEncoders, TwoEncoderSettings, pretraining_stage
from trainers.section import Count, Weight


class MpfanSettings(CrossLearningSettings, PartitionSettings, TwoEncoderSettings):
    name: Literal["mpfan"] = "mpfan"
    align_on: Literal["features", "logits"] = "logits"
    """What the discriminator reads, and where the partitions lie."""
    pretrain_length: float = Field(2.0, gt=0)
    """The length of the source training, as a multiple of the adaptation's."""
    source_weight: Weight = 1.0
    """The weight of the source loss during adaptation. 0 freezes the source network."""
    balance_classes: bool = True
    """Draw equally many source images of each class."""
    adversarial_weight: Weight = 0.1
    """The weight of the target encoder's loss against the discriminator."""
    warmup_epochs: Weight = 1.0
    """Before the first round. At most half of the adaptation is spent on them."""
    align_every: Count = 100
    """The iterations of a round."""
    cluster_sample: Count | None = 256
    """How many images a class a round draws from each domain. null takes all."""

    defaults: ClassVar = {
        "model": {"name": "lenet", "block_norm": True},
        "optim": {"name": "sgd", "lr": 0.01, "schedule": "anneal"},
        "train": {"batch_size": 128, "iterations": 3000},
    }
    # MNIST is all white on black, and half of SVHN is dark on light.
    task_defaults: ClassVar = {("mnist", "svhn"): {"intensity_share": 1.0}}
    scalars: ClassVar = (
        *("source_weight", "adversarial_weight", "centroid_weight", "contrastive_weight"),
        *("mu", "margin"),
    )


class Mpfan(TwoEncoders[MpfanSettings]):
    Settings = MpfanSettings

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.source_optimizer = group.optimizer(self.encoder, *self.heads)
        self.target_optimizer = group.optimizer(self.target_encoder)
        size = group.config.train.batch_size
        self.balanced = ClassBalancedSampler(group.data.labels, group.streams("balanced"), size)
        self.streams = group.streams("rounds")
        self.alignment = PartitionAlignment(group, self.settings)
        self.icl = CrossLearning(group) if self.settings.icl_stages else None

    def warmup(self) -> int:
        iterations = int(self.settings.warmup_epochs * self.group.batches.per_epoch)
        return min(iterations, self.group.iterations // 2)

    stages = (
        pretraining_stage(
            "source_weight", "balance_classes", "adversarial_weight", "warmup_epochs"
        ),
        Stage(
            name="warm-up",
            phase="adapt",
            length=warmup,
            then=method_keys(
                *("align_every", "cluster_sample", "partitions", "cluster_share"),
                *("allow_single_cluster", "pruning", "mu", "margin"),
                *("centroid_weight", "centroid_momentum", "contrastive_weight"),
            ),
        ),
        Stage(
            name="adapt",
            phase="adapt",
            then=method_keys("icl_stages", "icl_length", "icl_lr", "icl_with_source", "icl_share"),
        ),
    )

    def phases(self) -> list[Phase]:
        length, stages = self.scaled(self.settings.icl_length), range(self.settings.icl_stages)
        return [
            self.pretraining(),
            Phase("adapt", self.group.iterations, self.step, accuracy_as="accuracy_before_icl"),
            *(Phase(f"icl{stage}", length, self.cross_learn) for stage in stages),
        ]

    def unused_so_far(self) -> set[str]:
        return super().unused_so_far() | (set() if self.active_icl else {"icl"})

    def step(self, batch: Batch) -> Terms:
        settings, group = self.settings, self.group
        if not self.adapting:
            self.start_adapting()

        # Step 1: the source network goes on learning (Eq. 1).
        if settings.balance_classes:
            batch = replace(batch, source_indices=self.balanced.draw())
        source = self.encoder(batch.source)
        loss = cross_entropy(logits(self.heads, source), batch.labels)
        terms = {"classification_loss": loss}
        if settings.source_weight:
            group.update(group.scalar("source_weight") * loss, self.source_optimizer)

        # Step 2: the discriminator, then the target encoder against it (Eq. 2).
        if settings.adversarial_weight:
            target = self.aligned(self.target_encoder(batch.target))
            terms |= self.train_discriminator(self.aligned(source), target)
            fooling = adversarial.fooling_loss(self.discriminator(target))
            loss = loss + self.adapt({"adversarial": fooling}, terms)

        # Step 3: the partitions (Eq. 3 to 7).
        warmup = self.warmup()
        if batch.index >= warmup and (settings.centroid_weight or settings.contrastive_weight):
            if (batch.index - warmup) % settings.align_every == 0:
                self.start_round()
            target = self.target_encoder(batch.target)
            parts, any_kept = self.alignment.losses(
                self.aligned(target), self.pseudo_labels(target)
            )
            loss = loss + self.adapt(parts, terms, only=any_kept)
            terms |= self.alignment.rounds[-1]
        return terms | {"loss": loss}

    def aligned(self, features: Tensor) -> Tensor:
        return self.settings.aligned(self.heads, features)

    def adapt(self, parts: Terms, terms: Terms, only: Tensor | None = None) -> Tensor:
        """Updates the target encoder on `parts`, weighted and ramped, and notes them in `terms`."""
        weighted = [self.group.scalar(f"{name}_weight") * part for name, part in parts.items()]
        loss = ramp(self.group.progress) * torch.stack(weighted).sum(0)
        self.group.update(loss, self.target_optimizer, only=only)
        terms.update({f"{name}_loss": part for name, part in parts.items()})
        return loss

    def start_round(self) -> None:
        group, data, limit = self.group, self.group.data, self.settings.cluster_sample
        rows = torch.cat(
            [subset(self.streams, own, limit) for own in indices_by_class(data.labels)], 1
        )
        source = group.infer(lambda images: self.aligned(self.encoder(images)), data.source, rows)
        every = torch.arange(len(data.target), device=group.device)
        target_indices = subset(self.streams, every, limit and limit * data.shape.classes)
        target = group.infer(self.target_encoder, data.target, target_indices)
        with torch.no_grad():
            aligned = self.aligned(target)
        self.alignment.start_round(source, data.labels[rows], aligned, self.pseudo_labels(target))

    @torch.no_grad()
    def pseudo_labels(self, features: Tensor) -> Tensor:
        self.heads[0].train(False)
        pseudo_labels = self.heads[0](features).argmax(-1)
        self.heads[0].train()
        return pseudo_labels

    def cross_learn(self, batch: Batch) -> Terms:
        assert self.icl
        if batch.index == 0:
            self.icl.start_stage(self.predict)
        return self.icl.step(batch)

    @property
    def active_icl(self) -> CrossLearning | None:
        """Returns ICL once it has begun, when its networks join the predictions."""
        return self.icl if self.icl and self.icl.stages_begun else None

    def features(self, images: Tensor) -> Tensor:
        return self.with_icl_features(super().features(images), images)

    def source_features(self, images: Tensor) -> Tensor:
        return self.with_icl_features(super().source_features(images), images)

    def with_icl_features(self, own: Tensor, images: Tensor) -> Tensor:
        icl = self.active_icl
        return torch.cat([own, icl.features(images)], -1) if icl else own

    def classify(self, features: Tensor) -> Tensor:
        """The adapted network keeps a vote, or ICL would lose labels that were already right."""
        if not (icl := self.active_icl):
            return super().classify(features)
        own, theirs = features.tensor_split([features.shape[-1] // 3], -1)
        return super().classify(own).lerp(icl.classify(theirs), self.settings.icl_share)

    def tables(self) -> dict[str, list[Terms]]:
        return {"rounds": self.alignment.rounds}

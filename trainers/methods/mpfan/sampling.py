"""Samples MPFAN's class-balanced batches and the images of its rounds, as [runs, indices]."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from trainers.data.seeds import sample_per_run
from trainers.engine.state import state_of, with_state


def indices_by_class(labels: Tensor) -> list[Tensor]:
    """Returns the indices of each class that has any."""
    return list(labels.argsort(stable=True).split(labels.unique(return_counts=True)[1].tolist()))


def subset(streams: Sequence[Generator], rows: Tensor, limit: int | None) -> Tensor:
    """Returns at most `limit` of the rows, none twice."""
    if limit is None or len(rows) <= limit:
        return rows.expand(len(streams), -1)
    return rows[sample_per_run(streams, torch.randperm, len(rows))[:, :limit]]


class ClassBalancedSampler:
    """Draws equally many rows of each class, with replacement."""

    def __init__(self, labels: Tensor, streams: list[Generator], batch_size: int) -> None:
        classes = indices_by_class(labels)
        self.streams, self.rows = streams, torch.cat(classes)
        self.sizes = torch.tensor([len(rows) for rows in classes], device=labels.device)[:, None]
        self.starts = self.sizes.cumsum(0) - self.sizes
        self.shape = (len(classes), max(1, round(batch_size / len(classes))))

    def draw(self) -> Tensor:
        offsets = sample_per_run(self.streams, torch.randint, 2**62, self.shape) % self.sizes
        return self.rows[self.starts + offsets].flatten(1)

    def state_dict(self) -> dict[str, list[Tensor]]:
        return {"streams": state_of(self.streams)}

    def load_state_dict(self, state: dict[str, list[Tensor]]) -> None:
        with_state(self.streams, state["streams"], self.rows.device)

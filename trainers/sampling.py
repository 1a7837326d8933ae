"""Random rows and values, as [runs, ...], each run's from its own stream."""

from collections.abc import Callable, Sequence

import torch
from torch import Generator, Tensor

from trainers.state import captured, restored


def drawn(
    streams: Sequence[Generator], sampler: Callable[..., Tensor], *arguments: object
) -> Tensor:
    """`sampler(*arguments)` for every run, where `sampler` is `torch.rand` or the like."""
    return torch.stack([sampler(*arguments, generator=own, device=own.device) for own in streams])


def rows_by_class(labels: Tensor) -> list[Tensor]:
    """Leaves out the classes that have no rows."""
    return list(labels.argsort(stable=True).split(labels.unique(return_counts=True)[1].tolist()))


def subset(streams: Sequence[Generator], rows: Tensor, limit: int | None) -> Tensor:
    """At most `limit` of the rows, none twice."""
    if limit is None or len(rows) <= limit:
        return rows.expand(len(streams), -1)
    return rows[drawn(streams, torch.randperm, len(rows))[:, :limit]]


class BalancedRows:
    """Draws equally many rows of each class, with replacement."""

    def __init__(self, labels: Tensor, streams: list[Generator], batch_size: int) -> None:
        classes = rows_by_class(labels)
        self.streams, self.rows = streams, torch.cat(classes)
        self.sizes = torch.tensor([len(rows) for rows in classes], device=labels.device)[:, None]
        self.starts = self.sizes.cumsum(0) - self.sizes
        self.shape = (len(classes), max(1, round(batch_size / len(classes))))

    def draw(self) -> Tensor:
        offsets = drawn(self.streams, torch.randint, 2**62, self.shape) % self.sizes
        return self.rows[self.starts + offsets].flatten(1)

    def state_dict(self) -> dict[str, list[Tensor]]:
        return {"streams": captured(self.streams)}

    def load_state_dict(self, state: dict[str, list[Tensor]]) -> None:
        restored(self.streams, state["streams"], self.rows.device)

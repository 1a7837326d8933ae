"""Records what a run's steps measured, iteration by iteration."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


class History:
    """Keeps every value, because a longer run that resumes this one averages over other spans."""

    def __init__(self, iterations: int, runs: int, device: torch.device) -> None:
        self._shape, self._device = (iterations, runs), device
        self._columns: dict[str, tuple[Tensor, Tensor]] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, terms: Mapping[str, Tensor]) -> None:
        for name, value in terms.items():
            values, measured = self._column(name)
            values[self._length], measured[self._length] = value.detach(), True
        self._length += 1

    def means(self, count: int) -> dict[str, Tensor]:
        """Returns each term's mean over those of the last `count` iterations that measured it."""
        last = slice(self._length - count, self._length)
        return {
            name: values[last].sum(0) / times
            for name, (values, measured) in self._columns.items()
            if (times := int(measured[last].sum()))
        }

    def state_dict(self) -> dict[str, Any]:
        return {"length": self._length, "columns": self._columns}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Loads a state, which may be that of a run of another length."""
        self._length = state["length"]
        for name, saved in state["columns"].items():
            for own, theirs in zip(self._column(name), saved, strict=True):
                own[: self._length] = theirs[: self._length]

    def _column(self, name: str) -> tuple[Tensor, Tensor]:
        if name not in self._columns:
            values = torch.zeros(self._shape, device=self._device)
            self._columns[name] = values, torch.zeros(len(values), dtype=torch.bool)
        return self._columns[name]

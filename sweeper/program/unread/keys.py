"""The keys of one section that neither this process nor a fork of it has read."""

import mmap
import os
from collections.abc import Iterable, Iterator
from typing import Any


class Unread:
    in_fork = False

    def __init__(self, keys: Iterable[str]) -> None:
        self._places = {key: at for at, key in enumerate(keys)}
        # Only forks, such as a DataLoader's workers, write here: torch.compile cannot trace that.
        self._read_in_fork = mmap.mmap(-1, len(self._places) + 1)

    def __iter__(self) -> Iterator[str]:
        return (key for key, at in self._places.items() if not self._read_in_fork[at])

    def discard(self, key: Any) -> None:
        at = self._places.pop(key, None)
        if self.in_fork and at is not None:
            self._read_in_fork[at] = 1

    def clear(self) -> None:
        for key in list(self._places):
            self.discard(key)


os.register_at_fork(after_in_child=lambda: setattr(Unread, "in_fork", True))

"""This gives tables and figures their file names."""

import re
from collections.abc import Iterable
from itertools import count


def by_file_name[T](items: Iterable[tuple[str, T]]) -> dict[str, T]:
    """The keys stay inside a folder, and differ even where a file system ignores case."""
    named: dict[str, T] = {}
    for wanted, item in items:
        stem = re.sub(r"[^\w-]+", "_", wanted).strip("_-")[:60] or "unnamed"
        taken = {name.casefold() for name in named}
        candidates = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        named[next(name for name in candidates if name.casefold() not in taken)] = item
    return named

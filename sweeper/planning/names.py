"""Two study files that have one name, such as a/study.yaml and b/study.yaml, get a report each."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from sweeper.store.claims import locked
from sweeper.store.content import digest_of
from sweeper.store.files import atomic_write
from sweeper.store.runs import INDEX, Store
from sweeper.study.load import LoadedStudy


def with_unique_name(loaded: LoadedStudy, store: Store) -> LoadedStudy:
    """The first file to run keeps the name, and another gets its folder's name in front."""
    name, file = loaded.study.name, loaded.file and loaded.file.resolve()
    if file is None or file.parent.parent == store.root:  # the copy that a report holds
        return loaded
    longer = f"{file.parent.name.lstrip('.')[:30]}-{name}"
    names = (name if n == 0 else longer if n == 1 else f"{longer}-{n}" for n in count())
    return named(loaded, next(own for own in names if _owner(own, store) in (None, file)))


def with_reserved_name(loaded: LoadedStudy, store: Store) -> LoadedStudy:
    """The plan is stored only later, and another command may be starting too."""
    if not loaded.file or loaded.file.resolve().parent.parent == store.root:
        return loaded
    path = os.path.relpath(loaded.file.resolve(), store.root)
    with locked(store.root / INDEX):
        loaded = with_unique_name(loaded, store)
        with atomic_write(_marker(loaded.study.name, store), durable=False) as file:
            file.write(os.fsencode(path))
    return loaded


def named(loaded: LoadedStudy, name: str) -> LoadedStudy:
    return replace(loaded, study=loaded.study.model_copy(update={"name": name}))


def _owner(name: str, store: Store) -> Path | None:
    """A file that has been moved or deleted gives its name up."""
    with suppress(FileNotFoundError, NotADirectoryError):
        file = (store.root / os.fsdecode(_marker(name, store).read_bytes())).resolve()
        return file if file.exists() else None
    files = ((store.root / plan.file).resolve() for plan in store.plans(name) if plan.file)
    return next((f for f in files if f.exists() and f.parent.parent != store.root), None)


def _marker(name: str, store: Store) -> Path:
    return store.root / INDEX / "names" / digest_of(name)[:16]

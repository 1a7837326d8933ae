"""This dict notes which of its keys a trainer reads, so that a misspelt key can be reported."""

import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import yaml

from sweeper.study.settings import is_section


class Unread:
    """This holds the keys of one section that neither this process nor a fork of it has read."""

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


class WatchedConfig(dict[str, Any]):
    def __init__(self, values: Any = (), /, **more: Any) -> None:
        given = dict(values, **more)
        super().__init__({k: WatchedConfig(v) if is_section(v) else v for k, v in given.items()})
        self._unread = Unread(given)
        self._sections = {k: v for k, v in super().items() if isinstance(v, WatchedConfig)}

    def unread(self) -> Iterator[str]:
        yield from (key for key in self._unread if key not in self._sections)
        for key, section in self._sections.items():
            yield from (f"{key}.{inner}" for inner in section.unread())

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Copies and pickles are plain dicts, so a saved model loads without sweeper."""
        return dict, (dict(self),)


def unread_keys(config: object) -> list[str]:
    """A typed config is not watched, since its type refuses a misspelt key."""
    return list(config.unread()) if isinstance(config, WatchedConfig) else []


def _reading_one(name: str) -> Callable[..., Any]:
    def method(self: WatchedConfig, key: Any, *rest: Any) -> Any:
        self._unread.discard(key)
        return getattr(dict, name)(self, key, *rest)

    return method


def _reading_all(name: str) -> Callable[..., Any]:
    def method(self: WatchedConfig, *rest: Any) -> Any:
        self._unread.clear()
        return getattr(dict, name)(self, *rest)

    return method


for _name in ("__getitem__", "get", "pop", "setdefault"):
    setattr(WatchedConfig, _name, _reading_one(_name))
for _name in ("__iter__", "items", "values", "copy", "popitem", "__or__", "__ror__"):
    setattr(WatchedConfig, _name, _reading_all(_name))
for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(WatchedConfig, yaml.SafeDumper.represent_dict)

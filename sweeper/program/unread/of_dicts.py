"""A config dict that notes which keys were looked at."""

from collections.abc import Callable, Iterator
from typing import Any

import yaml

from sweeper.program.unread.keys import Unread
from sweeper.study.settings import is_section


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

"""Building configs, and noting what is read of them."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from types import FrameType
from typing import Any, Self

from pydantic import BaseModel

from sweeper.program.config_type import ConfigType
from sweeper.program.unread.keys import Unread
from sweeper.program.unread.of_dicts import WatchedConfig

WHOLE = ("__dict__", "__pydantic_extra__", "__getstate__", "__reduce__", "__reduce_ex__")
"""The attributes through which an object is dumped, copied or pickled."""


@dataclasses.dataclass(frozen=True)
class Section:
    instance: Any
    """Held, so that no other object takes its id."""
    keys: dict[str, str]
    """The dotted key of each field."""
    unread: Unread


class Watch:
    """A typed config must stay an instance of the very class that was declared, with nothing added.

    So it is the class that gets a `__getattribute__`, for as long as the watch is entered.
    """

    def __init__(self, config_type: ConfigType) -> None:
        self.config_type, self.layout = config_type, config_type.layout
        self._hooks = ExitStack()
        self._built: list[WatchedConfig | list[Section]] = []
        self._unread: dict[int, Unread] = {}
        self._read_in_building: set[tuple[type, str]] | None = None

    def __enter__(self) -> Self:
        for kind in self.layout.classes:
            self._hook(kind)
        return self

    def __exit__(self, *_: object) -> None:
        self._hooks.close()

    def build(self, given: dict[str, Any]) -> Any:
        if not self.config_type.is_declared:
            self._built.append(watched := WatchedConfig(self.config_type.build(given)))
            return watched
        # What `__post_init__` or a validator reads may live on in another field, or in a copy.
        early = self._read_in_building = set()
        config = self.config_type.build(given)
        self._read_in_building = None
        self._built.append(list(self._sections(config, "", early)))
        return config

    def unread(self) -> list[list[str]]:
        """The dotted keys of each config, in the order in which they were built."""
        return [
            list(built.unread())
            if isinstance(built, WatchedConfig)
            else [own.keys[name] for own in built for name in own.unread if name in own.keys]
            for built in self._built
        ]

    def _sections(self, own: Any, prefix: str, early: set[tuple[type, str]]) -> Iterator[Section]:
        kind, keys = type(own), {}
        if kind not in self.layout.classes:
            return
        for name, (key, value) in _fields(own).items():
            if type(value) in self.layout.classes:
                yield from self._sections(value, f"{prefix}{key}.", early)
            elif name not in self.layout.tags and not early & {(kind, n) for n in (name, *WHOLE)}:
                keys[name] = prefix + key
        # One object may stand under several keys, or in several configs.
        yield Section(own, keys, self._unread.setdefault(id(own), Unread(keys)))

    def _hook(self, kind: Any) -> None:
        original = kind.__getattribute__

        def noting(instance: Any, name: str) -> Any:
            if name == "__class__" and _is_compiler(sys._getframe(1)):
                self._give_up()
            elif self._read_in_building is not None:
                self._read_in_building.add((type(instance), name))
            elif (unread := self._unread.get(id(instance))) is not None:
                unread.clear() if name in WHOLE else unread.discard(name)
            return original(instance, name)

        if "__getattribute__" in vars(kind):
            self._hooks.callback(setattr, kind, "__getattribute__", original)
        else:
            self._hooks.callback(delattr, kind, "__getattribute__")
        kind.__getattribute__ = noting

    def _give_up(self) -> None:
        self._hooks.close()
        for unread in self._unread.values():
            unread.clear()


def _is_compiler(caller: FrameType) -> bool:
    """torch.compile cannot trace the hook. It asks for an object's class before it tries."""
    return str(caller.f_globals.get("__name__")).startswith("torch._dynamo")


def _fields(section: Any) -> dict[str, tuple[str, Any]]:
    """By name, the key that sets each field and its value. Does not count as reading them."""

    def peek(name: str) -> Any:
        try:
            return object.__getattribute__(section, name)
        except AttributeError:  # a field with init=False may not be set yet
            return None

    declared = getattr(type(section), "__pydantic_fields__", {})
    aliases = {name: field.alias for name, field in declared.items() if field.alias}
    if isinstance(section, BaseModel):
        values = peek("__dict__") | (peek("__pydantic_extra__") or {})
    else:
        values = {field.name: peek(field.name) for field in dataclasses.fields(type(section))}
    return {name: (aliases.get(name, name), value) for name, value in values.items()}

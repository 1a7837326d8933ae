"""These functions convert configs between nested and dotted keys."""

from collections.abc import Iterator, Mapping
from typing import Any


def is_section(value: Any) -> bool:
    """A mapping with other keys than text, such as class weights, is one value."""
    return (
        isinstance(value, Mapping)
        and bool(value)
        and all(isinstance(getattr(key, "value", key), str) for key in value)
    )


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if is_section(value):
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = dict(value) if isinstance(value, dict) else value
    return nested


def prefixes(key: str) -> Iterator[str]:
    """Yields `a.b.c`, `a.b` and `a`."""
    while key:
        yield key
        key = key.rpartition(".")[0]


def is_within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def is_named(key: str, *names: str) -> bool:
    return key.rpartition(".")[2].lower() in names


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change replaces its key in place, and removes whatever stood above or below that key."""
    above = {prefix for key in changes for prefix in prefixes(key)} - changes.keys()
    own_keys = {key: key for key in changes}  # equal to the base's, but with their own origin
    kept = {
        own_keys.get(key, key): value
        for key, value in base.items()
        if key in changes or not (key in above or any(p in changes for p in prefixes(key)))
    }
    return kept | dict(changes)

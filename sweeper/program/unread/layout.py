"""What pydantic's schema of a typed config says about watching it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

CLASSES = ("model", "dataclass")
SECTIONS = (*CLASSES, "model-fields", "dataclass-args", "definition-ref")
NOT_SCHEMAS = ("default", "metadata", "serialization", "config")


@dataclass(frozen=True)
class Layout:
    classes: frozenset[type] = frozenset()
    """Of the config and its sections. Empty if not every read would go through an attribute."""
    tags: frozenset[str] = frozenset()
    """The fields that may have chosen a section's class, and so have an effect unread."""


def layout_of(schema: Any) -> Layout:
    nodes = list(_nodes(schema))
    if any(map(_sees_raw_values, nodes)):
        return Layout()
    fields = [(node["name"], node) for node in nodes if node["type"] == "dataclass-field"]
    fields += [
        f for node in nodes if node["type"] == "model-fields" for f in node["fields"].items()
    ]
    chooses = any(node["type"].endswith("union") and _holds(node, SECTIONS) for node in nodes)
    return Layout(
        frozenset(node["cls"] for node in nodes if node["type"] in CLASSES),
        frozenset(name for name, field in fields if chooses and _holds(field, ("literal",))),
    )


def _sees_raw_values(node: dict[str, Any]) -> bool:
    """Whether the user's code gets several settings as a plain dict, before there is an object."""
    if node["type"] in ("function-before", "function-wrap") and _holds(node, SECTIONS):
        return True
    hooks = node.get("custom_init") or node.get("default_factory_takes_data")
    return bool(hooks) or node["type"] == "with-info" or callable(node.get("discriminator"))


def _holds(schema: Any, types: tuple[str, ...]) -> bool:
    return any(node["type"] in types for node in _nodes(schema))


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        if is_node := isinstance(schema.get("type"), str):
            yield schema
        schema = [inner for key, inner in schema.items() if not (is_node and key in NOT_SCHEMAS)]
    if isinstance(schema, list | tuple):
        for inner in schema:
            yield from _nodes(inner)

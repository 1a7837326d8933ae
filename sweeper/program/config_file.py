"""This merges a run's config into a copy of the script's own YAML, JSON or TOML file."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from sweeper.errors import BadInput
from sweeper.text import decode

SUFFIXES = (".yaml", ".yml", ".json", ".toml")
HEADER = re.compile(r"(?m)^#\s*@.*\n")
"""Hydra reads comments such as `# @package _global_`."""


def parsed(content: bytes, name: str) -> dict[str, Any]:
    """YAML's scalars stay as they are written, since readers differ on `1e-4` and `on`."""
    text = decode(content).replace("\r\n", "\n")
    try:
        if name.endswith(".toml"):
            import tomlkit

            found: Any = tomlkit.parse(text)
        elif name.endswith(".json"):
            found = json.loads(text)
        else:
            found = _of_node(node) if (node := yaml.compose(text, yaml.SafeLoader)) else {}
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{name} cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise BadInput(f"{name} must hold keys and their values")
    return found


def merged(content: bytes, name: str, settings: Mapping[str, Any]) -> bytes:
    document = parsed(content, name)
    for key, value in settings.items():
        _set(document, key, value, has_null=not name.endswith(".toml"))
    if name.endswith(".toml"):
        return document.as_string().encode()  # type: ignore[attr-defined]
    if name.endswith(".json"):
        return json.dumps(document, indent=2).encode()
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)
    return ("".join(HEADER.findall(decode(content).replace("\r\n", "\n"))) + text).encode()


def keys_of(document: Any, prefix: str = "") -> set[str]:
    """Lists every dotted key, those of sections and of a list's items included."""
    items = enumerate(document) if isinstance(document, list) else document.items()
    keys = set()
    for key, value in items:
        keys.add(f"{prefix}{key}")
        keys |= keys_of(value, f"{prefix}{key}.") if isinstance(value, dict | list) else set()
    return keys


def _set(section: Any, key: str, value: Any, has_null: bool) -> None:
    name: Any
    name, _, rest = (key, "", "") if key in section else key.partition(".")
    if isinstance(section, list):
        if not (name.isdigit() and int(name) < len(section)):
            raise BadInput(f"the file has a list of {len(section)} there, with no item {name}")
        name = int(name)
    elif rest and not isinstance(section.get(name), dict | list):
        section[name] = {}
    if rest:
        _set(section[name], rest, value, has_null)
    elif value is not None or has_null:
        section[name] = value
    elif name in section:
        del section[name]


class _Scalar(str):
    node: yaml.ScalarNode


class _Mapping(dict[str, Any]):
    tag: str


class _Sequence(list[Any]):
    tag: str


def _of_node(node: yaml.Node) -> Any:
    """Aliases become copies, so that setting one key changes no other."""
    found: Any
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        found = _Mapping((_of_node(key), _of_node(value)) for key, value in node.value)
    elif isinstance(node, yaml.SequenceNode):
        found = _Sequence(map(_of_node, node.value))
    else:
        found = _Scalar(node.value)
        found.node = node
    found.tag = node.tag
    return found


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(_Mapping, lambda dumper, own: dumper.represent_mapping(own.tag, own))
_Dumper.add_representer(_Sequence, lambda dumper, own: dumper.represent_sequence(own.tag, own))
_Dumper.add_representer(
    _Scalar, lambda _, own: yaml.ScalarNode(own.node.tag, own.node.value, style=own.node.style)
)

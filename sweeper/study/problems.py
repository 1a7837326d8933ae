"""These functions turn pydantic's errors into a key and a sentence."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic_core import ErrorDetails

from sweeper.errors import suggestion

UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


def schema_keys(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Maps every dotted key of a JSON Schema, in any branch of its unions, to its schema."""

    def walk(node: Any, prefix: str, within: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        if not isinstance(node, Mapping) or (reference := node.get("$ref")) in within:
            return
        if reference:
            target = schema["$defs"][reference.rpartition("/")[2]]
            yield from walk(target, prefix, (*within, reference))
        for name, field in node.get("properties", {}).items():
            yield prefix + name, field
            yield from walk(field, f"{prefix}{name}.", within)
        others = (node.get("items"), node.get("additionalProperties"))
        for branch in (*node.get("anyOf", ()), *node.get("oneOf", ()), *others):
            yield from walk(branch, prefix, within)

    return dict(walk(schema, "", ()))


def error_key(error: ErrorDetails, given: Any) -> str:
    """Returns the error's dotted key, less the union tags that pydantic puts in between."""
    parts = []
    for at, part in enumerate(error["loc"], 1):
        if isinstance(given, list):
            given = dict(enumerate(given))
        if isinstance(given, Mapping) and part in given:
            given = given[part]
        elif isinstance(given, str) and part == given:  # `table` is short for `table: {}`
            given = {}
        elif not (isinstance(given, Mapping) and at == len(error["loc"])):
            continue
        parts.append(str(part))
    if error["type"] == "union_tag_invalid":
        parts.append(error["ctx"]["discriminator"].strip("'"))
    return ".".join(parts)


def unknown_key(key: str, valid: list[str]) -> str:
    """Prefers a near name beside it, then the same name in another section, then any near one."""
    section, _, name = key.rpartition(".")
    siblings = [o.rpartition(".")[2] for o in valid if o.rpartition(".")[0] == section]
    moved = [other for other in valid if other.rpartition(".")[2] == name and other != key]
    if moved and not get_close_matches(name, siblings, cutoff=0.8):
        return f"unknown key; did you mean {moved[0]}?"
    return f"unknown key{suggestion(name, siblings) if siblings else suggestion(key, valid)}"


def sentence(error: ErrorDetails) -> str:
    context, given = error.get("ctx", {}), error["input"]
    if error["type"] in ("missing", "missing_argument"):
        return "is required"
    if error["type"] in ("literal_error", "enum", "union_tag_invalid"):
        given = context.get("tag", given)
        expected = context.get("expected") or context["expected_tags"]
        choices = [choice.strip("'") for choice in expected.replace(" or ", ", ").split(", ")]
        return f"cannot be {given!r}{suggestion(str(given), choices)}"
    if error["type"] in ("value_error", "assertion_error"):
        return str(context["error"])
    if error["type"] in ("model_type", "dataclass_type", "dict_type"):
        return f"must be a block of key: value lines, not {given!r:.60}"
    if error["type"] == "string_type" and isinstance(given, dict) and len(given) == 1:
        return f'must be quoted, as "{{{next(iter(given))}}}"'
    message = error["msg"].replace("Input should", "must").split(", unable to parse")[0]
    return f"{message}, not {given!r:.60}"

"""This reads YAML as plain data whose keys remember where they were written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from sweeper.errors import BadInput
from sweeper.study.scalars import plain_value

MAX_BYTES = 4_000_000
MAX_VALUES = 1_000_000
MAX_DEPTH = 40


@dataclass(frozen=True)
class Origin:
    source: str
    """This is a file, or the option that gave the value."""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


class Key(str):
    origin: Origin
    value: Any
    """This is the same spelling read as a value: the key 0 of a class weight is a number."""

    def __new__(cls, text: str, origin: Origin, value: Any = None) -> Self:
        key = super().__new__(cls, text)
        key.origin, key.value = origin, text if value is None else value
        return key

    def problem(self, text: str) -> BadInput:
        return BadInput(f"{self.origin}: {self}: {text}")


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: a study file may hold at most {MAX_BYTES:,} bytes")
    if not re.search(rb"(?m)^\t* +[^\s#]", content):  # tabs are unambiguous if nothing else indents
        content = re.sub(rb"(?m)^\t+", lambda tabs: b"    " * len(tabs[0]), content)
    # No-break spaces, from a web page, where they can only be meant as spaces.
    content = re.sub(rb"(?m)(?:^|(?<=[:,-]))(?: |\xc2\xa0)+", _plain_spaces, content)
    return parse_yaml(content, str(path), has_lines=True)


def _plain_spaces(spaces: re.Match[bytes]) -> bytes:
    return spaces[0].replace(b"\xc2\xa0", b" ")


def parse_yaml(content: bytes | str, source: str, has_lines: bool = False) -> Any:
    builder = _Builder(yaml.parse(content, yaml.CSafeLoader), source, has_lines)
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "simple key" in str(error.context) else error.problem_mark
        problem = f"{error.problem} {error.context or ''}".strip()
        if "cannot start any token" in problem:
            problem += " (indent with spaces, not tabs, and quote text that starts with a symbol)"
        raise BadInput(f"{builder.origin(mark)}: not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1 if isinstance(content, bytes) else None
        raise BadInput(f"{Origin(source, line)}: {error.reason}; save it as UTF-8 text") from None


class _Builder:
    """This reads parser events, so that size and depth are checked before anything expands."""

    def __init__(self, events: Iterator[Any], source: str, has_lines: bool) -> None:
        self.events, self.source, self.has_lines = events, source, has_lines
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def origin(self, mark: Any) -> Origin:
        return Origin(self.source, mark.line + 1 if self.has_lines else None)

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.node(event, ())) is not None:
                if found is not None:
                    raise self.problem(event, (), "a second YAML document starts here")
                found = value
        return found

    def node(self, event: Any, path: tuple[str, ...]) -> Any:
        before = self.size
        if len(path) > MAX_DEPTH:
            raise self.problem(event, (), f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.problem(event, path, f"*{event.anchor} is not defined above")
            value, size = self.anchors[str(event.anchor)]
            self.size += size
        else:
            value = self.value(event, path)
            self.size += 1
            if event.anchor:
                self.anchors[event.anchor] = value, self.size - before
        if self.size > MAX_VALUES:
            raise self.problem(event, path, f"the file expands to over {MAX_VALUES:,} values")
        return value

    def value(self, event: Any, path: tuple[str, ...]) -> Any:
        tag = (event.tag or "").removeprefix("tag:yaml.org,2002:")
        if tag not in ("", "str", "int", "float"):
            raise self.problem(event, path, f"the tag {tag} is not supported")
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.node(item, (*path, "")) for item in self.until(yaml.SequenceEndEvent)]
        if isinstance(event, yaml.MappingStartEvent):
            return self.mapping(path)
        try:
            if tag:
                return {"str": str, "int": int, "float": float}[tag](event.value)
            return event.value if event.style else plain_value(event.value)
        except ValueError as error:
            raise self.problem(event, path, str(error)) from None

    def mapping(self, path: tuple[str, ...]) -> dict[Key, Any]:
        own: dict[Key, Any] = {}
        inherited: dict[Key, Any] = {}
        for event in self.until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self.problem(event, path, "a key must be text; quote it if it has braces")
            text = event.value.strip()
            number = int(text) if not event.style and re.fullmatch(r"-?[0-9]{1,18}", text) else None
            key = Key(text, self.origin(event.start_mark), number)
            value = self.node(next(self.events), (*path, key))
            if key == "<<":
                for merged in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(merged, dict):
                        raise self.problem(event, path, "<< merges mappings only")
                    inherited |= merged
            elif key in own:
                first = next(other for other in own if other == key).origin
                raise self.problem(event, (*path, key), f"given twice; the first is at {first}")
            elif value is None and re.fullmatch(r"[\w.]+[:=]\S+", text):
                raise self.problem(event, (*path, key), "write key: value, with colon and space")
            else:
                own[key] = value
        return {key: value for key, value in inherited.items() if key not in own} | own

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def problem(self, event: Any, path: tuple[str, ...], text: str) -> BadInput:
        place = [str(self.origin(event.start_mark)), ".".join(filter(None, path)), text]
        return BadInput(": ".join(filter(None, place)))

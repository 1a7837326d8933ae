"""This reads metrics from the files that a run writes: CSV, JSON, JSON lines and TensorBoard."""

import csv
import io
import json
import math
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from sweeper.program.metric_lines import numbers_of
from sweeper.program.numbers import number_in
from sweeper.text import decode
from sweeper.trial import CLOCKS, Curve

LIGHTNING_LOGS = ("**/version_*/metrics.csv", "**/version_*/events.out.tfevents.*")
LARGEST_FILE = 2**30
LATER_PART = re.compile(
    r"(?i)(version|checkpoint|epoch|step|iter)[-_=]?\d+|tfevents\.[^/]*|\d{4}-?\d\d-?\d\d[-_/T\d:.]*"
)
"""Files whose paths differ only in this continue each other."""
LOOKS_NUMERIC = re.compile(r"\s*[-+−]?\.?\d[\d.,:' ]*[kKMBGT]?\s*")

type Earlier = Callable[[Path], bytes | None]
"""It returns what a file held before the run, or None if the run has not written to it."""


class FileReader:
    def __init__(self, patterns: Sequence[str], roots: Sequence[Path], earlier: Earlier) -> None:
        self.patterns, self._roots, self._earlier = patterns, roots, earlier
        self.refused: dict[str, str] = {}
        self.problems: dict[str, str] = {}
        """This says why a file could not be read."""

    def read(self, is_final: bool) -> Curve:
        """Until the run has ended, a file's last line may be half written."""
        self.refused, self.problems = {}, {}
        series: dict[str, Curve] = defaultdict(list)
        for name, path in self._files().items():
            try:
                series[LATER_PART.sub("", name)] += self._new_rows(path, is_final)
            except (OSError, ValueError, csv.Error, RecursionError, OverflowError) as error:
                self.problems[name] = str(error)
        return _joined(series)

    def _files(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for pattern in self.patterns:
            for root in self._roots:
                paths = sorted(root.glob(pattern.removeprefix("{dir}/")), key=_natural_order)
                # A link may lead to a folder that all runs share.
                own = (p for p in paths if p.is_file() and not _is_behind_link(p, root))
                found |= {str(path.relative_to(root)): path for path in own}
            if found and self.patterns == LIGHTNING_LOGS:  # Both loggers hold the same numbers.
                break
        return found

    def _new_rows(self, path: Path, is_final: bool) -> Curve:
        if (size := path.stat().st_size) > LARGEST_FILE:
            raise ValueError(f"it has {size / 2**30:.1f} GB, and the limit is 1 GB")
        if not size or (earlier := self._earlier(path)) is None:
            return []
        content = path.read_bytes()
        is_appended = earlier and content != earlier and content.startswith(earlier)
        skipped = len(self._rows(path, earlier, is_final=True)) if is_appended else 0
        return self._rows(path, content, is_final)[skipped:]

    def _rows(self, path: Path, content: bytes, is_final: bool) -> Curve:
        if "tfevents" in path.name:
            return list(_event_rows(content))
        text = decode(content)
        if text.lstrip()[:1] in ("{", "["):
            return [row for row in _json_rows(text, is_final) if row]
        odd: dict[str, str] = {}
        rows = list(self._csv_rows(text if is_final else text[: text.rfind("\n") + 1], odd))
        # In a column of numbers, a cell such as (0.6) is one that could not be read.
        for name, cell in odd.items():
            if LOOKS_NUMERIC.fullmatch(cell) or any(name in row for row in rows):
                self.refused[name] = cell
        return rows

    def _csv_rows(self, text: str, odd: dict[str, str]) -> Iterator[dict[str, float]]:
        # Excel may start with sep=; and other writers with comments.
        text = re.sub(r"\A(?:(?:sep=.|#[^\r\n]*|[\s,;]*)(?:\r\n|\r|\n))*", "", text)
        first = next(iter(re.findall(r"[,;\t|][^\r\n]*", text[:100_000])), "")
        delimiter = max(",;\t|", key=first.count)
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        names, ahead = next(rows, []), []
        for row in rows:  # A title may stand above the header.
            if any(number_in(cell) is not None for cell in row):
                ahead.append(row)
                break
            is_fuller = sum(map(bool, row)) > sum(map(bool, names))
            names, ahead = (row, []) if is_fuller else (names, [*ahead, row])
        names = [name.strip() for name in names]
        if any(names) and all(number_in(name) is not None for name in names if name):
            raise ValueError("its first row holds numbers, and must name the columns")
        for row in chain(ahead, rows):
            if len(row) > len(names) and any(row[len(names) :]):
                raise ValueError(f"line {rows.line_num} has more fields than the first row")
            found = {}
            for name, cell in zip(names, row, strict=False):
                if name and cell:
                    try:
                        found[name] = float(cell)
                    except ValueError:
                        if (value := _unusual_number(cell, delimiter)) is not None:
                            found[name] = value
                        elif cell != name and re.search(r"\d", cell):
                            odd[name] = cell
            if found:
                yield found


def _unusual_number(cell: str, delimiter: str) -> float | None:
    """Semicolons separate the fields where the comma is the decimal mark."""
    is_decimal_comma = cell.count(",") == 1 and "." not in cell
    if is_decimal_comma and (delimiter == ";" or number_in(cell) is None):
        cell = cell.replace(",", ".")
    return number_in(cell)


def _joined(series: Mapping[str, Curve]) -> Curve:
    """Where files have a metric in common, each gives it the part of its path that differs."""
    if len(series) < 2:
        return next(iter(series.values()), [])
    owners: dict[str, list[str]] = defaultdict(list)
    for path, rows in series.items():
        for name in set().union(*rows).difference(CLOCKS):
            owners[name].append(path)
    joined = []
    for path, rows in series.items():
        shared = {name: own for name, own in owners.items() if len(own) > 1 and path in own}
        names = {name: f"{_own_part(path, own)}/{name}" for name, own in shared.items()}
        joined += [{names.get(name, name): value for name, value in row.items()} for row in rows]
    return joined


def _own_part(path: str, paths: list[str]) -> str:
    common = set.intersection(*({*Path(own).with_suffix("").parts} for own in paths))
    return "/".join(part for part in Path(path).with_suffix("").parts if part not in common) or path


def _json_rows(text: str, is_final: bool) -> Iterator[dict[str, float]]:
    decoder, gap, at = json.JSONDecoder(), re.compile(r"\s*"), 0
    while (at := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, at = decoder.raw_decode(text, at)
        except ValueError:
            if is_final:
                raise
            return
        yield from _rows_of(document)


def _rows_of(document: Any) -> Iterator[dict[str, float]]:
    """A document is one row, a list of rows, or columns as in Keras's history."""
    if isinstance(document, list):
        yield from (numbers_of(row) for row in document if isinstance(row, dict))
    elif isinstance(document, dict):
        lists = {name: own for name, own in document.items() if isinstance(own, list) and own}
        if lists:
            yield from _rows_of([row for own in lists.values() for row in own])
            if _are_columns(lists) and not numbers_of(document):
                columns = zip(*lists.values(), strict=True)
                yield from _rows_of([dict(zip(lists, row, strict=True)) for row in columns])
                return
        yield numbers_of(document)


def _event_rows(content: bytes) -> Iterator[dict[str, float]]:
    """Scalars that follow each other at one step are one row."""
    from google.protobuf.message import DecodeError
    from tensorboardX.proto.event_pb2 import Event

    at, row = 0, dict[str, float]()
    # A record is a length, its checksum, an event and its checksum.
    with suppress(struct.error, DecodeError):
        while (end := at + 12 + struct.unpack_from("<Q", content, at)[0]) <= len(content):
            event, at = Event.FromString(content[at + 12 : end]), end + 4
            for value in event.summary.value:
                if (number := _scalar(value)) is None:
                    continue
                if row and (row["step"] != event.step or value.tag in row):
                    yield row
                    row = {}
                row = row or {"step": float(event.step)}
                row[value.tag] = number
    yield from [row] * bool(row)


def _scalar(value: Any) -> float | None:
    tensor = value.tensor
    if value.HasField("simple_value"):
        number = value.simple_value
    elif tensor.dtype != 1 or tensor.tensor_shape.dim:  # 1 is float32.
        return None
    else:
        number = (tensor.float_val or struct.unpack("<f", tensor.tensor_content))[0]
    return float(f"{number:.7g}") if math.isfinite(number) and number % 1 else number


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _is_behind_link(path: Path, root: Path) -> bool:
    inner = (own for own in path.parents if own.is_relative_to(root) and own != root)
    return path.is_symlink() or any(own.is_symlink() for own in inner)


def _are_columns(lists: Mapping[str, list[Any]]) -> bool:
    same_length = len({len(own) for own in lists.values()}) == 1
    return same_length and not any(isinstance(own[0], dict) for own in lists.values())

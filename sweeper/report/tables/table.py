"""A table is finished text that no medium has escaped yet. Its numbers come from frames."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

SHORTEST_HEADING = 10


@dataclass
class Column:
    heading: str
    """It may have several lines."""
    texts: list[str]
    bold: set[int] = field(default_factory=set)

    @property
    def width(self) -> int:
        return _width(self.heading, *self.texts)

    def formatted[T](self, escape: Callable[[str], T], bold: Callable[[T], T]) -> list[T]:
        escaped = map(escape, self.texts)
        return [bold(text) if row in self.bold else text for row, text in enumerate(escaped)]


@dataclass
class Table:
    title: str
    labels: list[Column]
    """These columns come first, and say which row it is."""
    values: list[Column]
    notes: list[str]

    @property
    def columns(self) -> list[Column]:
        return self.labels + self.values

    @property
    def header(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def rows(self) -> list[list[str]]:
        return self.formatted(str, str)

    def formatted[T](self, escape: Callable[[str], T], bold: Callable[[T], T]) -> list[list[T]]:
        columns = (column.formatted(escape, bold) for column in self.columns)
        return list(map(list, zip(*columns, strict=True)))

    def fits(self, width: int, gap: int) -> bool:
        return sum(gap + column.width for column in self.columns) - gap <= width

    def blocks(self, width: int, gap: int) -> Iterator[Table]:
        """Splits it into pieces of at most `width` characters, each with the label columns."""
        labels, values = self.labels, self.values
        if not self.fits(width, gap):
            labels, values = (list(map(_with_wrapped_heading, each)) for each in (labels, values))
        room = max(width + gap - sum(gap + column.width for column in labels), width // 2)
        block: list[Column] = []
        for column in values:
            if block and sum(gap + each.width for each in (*block, column)) > room:
                yield replace(self, labels=labels, values=block)
                block = []
            block.append(column)
        yield replace(self, labels=labels, values=block)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _with_wrapped_heading(column: Column) -> Column:
    room = max(SHORTEST_HEADING, _width(*column.texts))
    return (
        column if "\n" in column.heading else replace(column, heading=wrapped(column.heading, room))
    )


def _width(*texts: str) -> int:
    return max((len(line) for text in texts for line in text.split("\n")), default=0)

"""A table is finished text that no medium has escaped yet. Its numbers come from frames."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

SHORTEST_HEADING = 10
SECOND_NOTE = "Underlined: the second best."
type Markup[T] = Callable[[T], T]


@dataclass
class Column:
    heading: str
    """It may have several lines."""
    texts: list[str]
    bold: set[int] = field(default_factory=set)
    underlined: set[int] = field(default_factory=set)
    group: str = ""
    """Neighbours with this as the first line of their headings belong together."""

    @property
    def width(self) -> int:
        return _width(self.heading, *self.texts)

    def formatted[T](
        self, escape: Callable[[str], T], bold: Markup[T], underline: Markup[T] | None = None
    ) -> list[T]:
        marks = dict.fromkeys(self.underlined, underline) | dict.fromkeys(self.bold, bold)
        escaped = enumerate(map(escape, self.texts))
        return [mark(text) if (mark := marks.get(row)) else text for row, text in escaped]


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

    def formatted[T](
        self, escape: Callable[[str], T], bold: Markup[T], underline: Markup[T] | None = None
    ) -> list[list[T]]:
        columns = (column.formatted(escape, bold, underline) for column in self.columns)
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
        for _, group in groupby(values, lambda column: column.group or id(column)):
            columns = list(group)
            is_whole = sum(gap + each.width for each in columns) <= room
            for added in [columns] if is_whole else ([column] for column in columns):
                if block and sum(gap + each.width for each in (*block, *added)) > room:
                    yield replace(self, labels=labels, values=block)
                    block = []
                block += added
        yield replace(self, labels=labels, values=block)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _with_wrapped_heading(column: Column) -> Column:
    room = max(SHORTEST_HEADING, _width(*column.texts))
    if column.group:
        first, _, rest = column.heading.partition("\n")
        return replace(column, heading=f"{first}\n{wrapped(rest, room)}")
    if "\n" in column.heading:
        return column
    return replace(column, heading=wrapped(column.heading, room))


def _width(*texts: str) -> int:
    return max((len(line) for text in texts for line in text.split("\n")), default=0)

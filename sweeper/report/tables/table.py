"""A table before any medium has escaped it."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

SHORTEST_HEADING = 10


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    header: list[str]
    """A heading may have several lines."""
    rows: list[list[str]]
    labels: int = 1
    """How many of the first columns say which row it is."""
    bold: set[tuple[int, int]] = field(default_factory=set)
    """By row and column."""
    notes: list[str] = field(default_factory=list)

    @property
    def widths(self) -> list[int]:
        return [_width(*column) for column in zip(self.header, *self.rows, strict=True)]

    def fits(self, width: int, gap: int) -> bool:
        return sum(self.widths) + gap * (len(self.header) - 1) <= width

    def blocks(self, width: int, gap: int) -> Iterator[Table]:
        """Side by side pieces of at most `width` characters, each with the label columns."""
        table = self if self.fits(width, gap) else self._with_wrapped_headings()
        widths = [gap + each for each in table.widths]
        room = max(width + gap - sum(widths[: self.labels]), width // 2)
        groups: list[list[int]] = [[]]
        for column in range(self.labels, len(widths)):
            if groups[-1] and sum(widths[c] for c in groups[-1]) + widths[column] > room:
                groups.append([])
            groups[-1].append(column)
        for group in groups:
            kept = [*range(self.labels), *group]
            yield replace(
                self,
                header=[table.header[column] for column in kept],
                rows=[[row[column] for column in kept] for row in self.rows],
                bold={(row, kept.index(column)) for row, column in self.bold if column in kept},
            )

    def _with_wrapped_headings(self) -> Table:
        header = [
            heading if "\n" in heading else wrapped(heading, max(SHORTEST_HEADING, _width(*cells)))
            for heading, *cells in zip(self.header, *self.rows, strict=True)
        ]
        return replace(self, header=header)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _width(*texts: str) -> int:
    return max((len(line) for text in texts for line in text.split("\n")), default=0)

"""This prints the tables and findings. It needs no pandas, so a stored overview prints quickly."""

from dataclasses import replace

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sweeper.report.tables.table import SECOND_NOTE, Table, wrapped
from sweeper.text import listing, printable

MOST_CELLS = 100
MOST_ROWS = 40
GAP = 3
LABEL_WIDTH = 20


class Overview(BaseModel):
    stamp: list[str]
    findings: list[str]
    tables: dict[str, Table]
    metrics: list[str]
    """Some finished run has a value of each."""
    unshown: list[str]
    """No table has these metrics, and the study has not chosen what its report shows."""


def print_overview(overview: Overview, console: Console) -> None:
    # Everything is a Text, never a str: rich would read a name such as [red] as markup.
    for name, table in overview.tables.items():
        notes = [
            note.replace("Bold:", "*:")
            for note in table.notes
            if note not in (*overview.findings, SECOND_NOTE)
        ]
        if len(table.rows) > MOST_ROWS:
            notes.append(f"The first {MOST_ROWS} of {len(table.rows):,} rows; {name}.md has all.")
        _print_table(table, console)
        console.print(Text(" ".join(notes), style="dim"), end="\n\n")
    console.print(Text(overview.stamp[0], style="dim"), end="\n\n")
    for finding in overview.findings:
        console.print(Text(f"• {finding}"))
    if overview.unshown:
        names = printable(listing(overview.unshown, 6, ", "))
        hint = f"Also in trials.csv: {names}. An entry under report: can show each."
        console.print(Text(f"\n{hint}", style="dim"))


def _print_table(table: Table, console: Console) -> None:
    console.print(Text(table.title, style="bold"))
    labels = [replace(each, texts=each.texts[:MOST_ROWS]) for each in table.labels]
    values = [replace(c, texts=c.formatted(str, "* {}".format)[:MOST_ROWS]) for c in table.values]
    table = replace(table, labels=labels, values=values)
    if not table.fits(console.width, GAP):
        for column in labels:
            column.texts = [wrapped(text, LABEL_WIDTH) for text in column.texts]
        for column in values:
            column.texts = [text.replace("; ", ";\n") for text in column.texts]
    for block in table.blocks(console.width, GAP):
        shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, heading in enumerate(block.header):
            # It is folded, since a number cut short is another number.
            left = index < len(labels)
            shown.add_column(Text(heading), justify="left" if left else "right", overflow="fold")
        for row in block.formatted(Text, lambda text: Text(text.plain, "bold")):
            shown.add_row(*row)
        console.print(shown, "")

"""The tables and the findings in a terminal. Imports nothing that draws, so that it is quick."""

from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sweeper.report.results import Results
from sweeper.report.stamp import stamp
from sweeper.report.tables.catalogue import all_tables
from sweeper.report.tables.table import Table, wrapped
from sweeper.report.text import listing, printable

MOST_CELLS = 100
MOST_ROWS = 40
GAP = 3
LABEL_WIDTH = 20


def print_results(results: Results, console: Console) -> None:
    # Text, never str: rich would read a name such as [red] as markup.
    said = set(results.findings)
    for name, table in all_tables(results.analysis, MOST_CELLS).items():
        notes = [note for note in table.notes if note not in said]
        _print_table(name, replace(table, notes=notes), console)
    console.print(Text(stamp(results.analysis)[0], style="dim"), end="\n\n")
    for finding in results.findings:
        console.print(Text(f"• {finding}"))
    if others := _unshown_metrics(results):
        names = printable(listing(others, 6, ", "))
        hint = f"Also in trials.csv: {names}. An entry under report: can show each."
        console.print(Text(f"\n{hint}", style="dim"))


def _unshown_metrics(results: Results) -> list[str]:
    """Only for a study that has not chosen what its report shows."""
    study = results.plan.study
    if study.report:
        return []
    shown = {"seconds", study.metric.name, *(objective.name for objective in study.objectives)}
    reported = {name for record in results.records.values() for name in record.metrics}
    return sorted(reported - shown)


def _print_table(name: str, table: Table, console: Console) -> None:
    notes = [note.replace("Bold:", "*:") for note in table.notes]
    if len(table.rows) > MOST_ROWS:
        notes.append(f"The first {MOST_ROWS} of {len(table.rows):,} rows; {name}.md has all.")
    rows = [
        [f"* {text}" if (r, c) in table.bold else text for c, text in enumerate(row)]
        for r, row in enumerate(table.rows[:MOST_ROWS])
    ]
    console.print(Text(table.title, style="bold"))
    if not replace(table, rows=rows).fits(console.width, GAP):
        rows = [
            [
                wrapped(text, LABEL_WIDTH) if c < table.labels else text.replace("; ", ";\n")
                for c, text in enumerate(row)
            ]
            for row in rows
        ]
    for block in replace(table, rows=rows).blocks(console.width, GAP):
        shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for c, heading in enumerate(block.header):
            # Folded, since a number cut short is another number.
            justify = "left" if c < block.labels else "right"
            shown.add_column(Text(heading), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for r, row in enumerate(block.rows):
            shown.add_row(
                *(Text(t, "bold" if (r, c) in block.bold else "") for c, t in enumerate(row))
            )
        console.print(shown, "")
    console.print(Text(" ".join(notes), style="dim"), end="\n\n")

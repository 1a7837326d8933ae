"""This finds the cells that need more seeds, because a verdict or the best cell is still open."""

from collections.abc import Iterator

from sweeper.report.analysis import Analysis


def open_cells(analysis: Analysis) -> set[int]:
    """A comparison uses the seeds that its cells share, so those with the fewest get more."""
    seeds, found = analysis.ranking.planned, set()
    for cells in (*_verdicts(analysis), *_contests(analysis)) if analysis.testable else ():
        if (fewest := seeds[cells].min()) < len(analysis.study.seeds):
            found |= {cell for cell in cells if seeds[cell] == fewest}
    return found


def _verdicts(analysis: Analysis) -> Iterator[list[int]]:
    for effects in analysis.effects.values():
        is_open = effects.verdict.isin(["unresolved", "untested"]) & ~effects.negligible
        yield from effects.cells[is_open]


def _contests(analysis: Analysis) -> Iterator[list[int]]:
    """Variants alone ask for verdicts, and not for a best cell.

    Even there, the cell that is shown as best must not owe that to having other seeds.
    """
    is_asked = not set(analysis.compared_axes).isdisjoint(analysis.study.grid)
    for _, cells in analysis.ranking[analysis.ranking.complete].groupby("task"):
        for best in cells.index[cells.best]:
            is_uneven = cells.ahead | (cells.planned > cells.planned[best])
            for rival in cells.index[is_uneven | (cells.unresolved & is_asked)]:
                yield [best, rival]

"""This writes a table as LaTeX that pdflatex compiles with no package but booktabs."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched, chain, groupby, zip_longest

from sweeper.report.tables.table import Table
from sweeper.text import SUBSCRIPT

LINE_WIDTH = 95
"""About this many characters of small type fit across a page."""
GROUPED_WIDTH = 112
"""Groups of columns are hard to read apart, so they may fill a 6.5-inch page."""
COLUMN_WIDTH = 46
"""A wider table spans both columns of a two-column article."""
PAGE_ROWS = 40
HEAD = "% Needs \\usepackage{booktabs}\n"
_MATH = {
    **{"±": "pm", "→": "rightarrow", "←": "leftarrow", "↔": "leftrightarrow", "×": "times"},
    **{"≈": "approx", "≤": "leq", "≥": "geq", "≠": "neq", "∞": "infty", "·": "cdot"},
    **{"†": "dagger", "‡": "ddagger", "µ": "mu", "ς": "varsigma", "ℓ": "ell", "↑": "uparrow"},
    **{"↓": "downarrow", "⇒": "Rightarrow", "∈": "in", "∇": "nabla", "◇": "diamond"},
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
    " upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH |= dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True))
_REPLACEMENTS = {
    **{c: rf"$\{name}$" for c, name in _MATH.items()},
    **{c: "\\" + c for c in "_%&#${}"},
    # At the start of a row, these would be read as an option of the line break before.
    **{c: f"{{{c}}}" for c in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "`": "{`}"},
    **{"–": "--", "—": "---", "−": "$-$", "…": r"\ldots{}", "ß": r"\ss{}", "ø": r"\o{}"},
    **{"°": r"$^\circ$", "²": "$^2$", "³": "$^3$", "‘": "{`}", "’": "'", "“": "``", "”": "''"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escape(text: str) -> str:
    parts = SUBSCRIPT.split(text)
    return "".join(
        rf"\textsubscript{{{part}}}" if index % 2 else _plain(part)
        for index, part in enumerate(parts)
    )


def _plain(text: str) -> str:
    text = re.sub(r"(?<![\w-])-(?=\d)", "−", text)
    pieces = re.split(r"(?<=-)(?=-)", text)  # --set is not a dash.
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(character: str) -> str:
    if character in _REPLACEMENTS or character.isascii():
        return _REPLACEMENTS.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(character):04X})"  # pdflatex has no font for it.


def latex(table: Table, stamp: list[str], captions: bool = True) -> str:
    """Columns that do not fit across the page go below, and rows that do not fit to a new float."""
    notes = " ".join([*table.notes * captions, *(line.rstrip(".") + "." for line in stamp)])
    floats: list[list[str]] = [[]]
    used = 0
    # A group's name spans its columns, and so widens none of them.
    values = [replace(c, heading=c.heading.removeprefix(c.group)) for c in table.values]
    table, is_grouped = replace(table, values=values), any(column.group for column in values)
    for block in table.blocks(GROUPED_WIDTH if is_grouped else LINE_WIDTH, gap=3):
        body = block.formatted(_cell, lambda text: rf"\textbf{{\boldmath {text}}}", _underlined)
        for rows in list(batched(body, PAGE_ROWS, strict=False)) or [()]:
            if used and used + len(rows) > PAGE_ROWS:
                floats.append([])
                used = 0
            floats[-1].append(_tabular(block, rows))
            used += len(rows) + 3
    footnote = rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape(notes)}}}" * bool(
        notes
    )
    if not captions:
        return HEAD + "\n\\par\\medskip\n".join(chain(*floats)) + f"\n{footnote}".rstrip() + "\n"
    kind = "table" if table.fits(COLUMN_WIDTH, gap=3) else "table*"
    pages = [
        "\n".join(
            [
                rf"\begin{{{kind}}}[htbp]",
                r"\centering\small",
                rf"\caption{{{escape(table.title)}{' (continued)' if index else ''}}}",
                r"\smallskip",
                "\n\\par\\medskip\n".join(tabulars),
                footnote,
                rf"\end{{{kind}}}",
            ]
        )
        for index, tabulars in enumerate(floats)
    ]
    return HEAD + "\n\\clearpage\n".join(pages) + "\n"


def _cell(text: str) -> str:
    """At full size, a question mark would pass for a missing glyph."""
    return re.sub(r"^\? ", r"\\textsuperscript{?}", escape(text))


def _underlined(text: str) -> str:
    return rf"\underline{{{text}}}"


def _tabular(table: Table, rows: Sequence[Sequence[str]]) -> str:
    spans, rules, at = [], [], 1
    for group, own in groupby(column.group for column in table.columns):
        width = len(list(own))
        spans += [rf"\multicolumn{{{width}}}{{c}}{{{escape(group)}}}"] if group else [""] * width
        rules += [rf"\cmidrule(lr){{{at}-{at + width - 1}}}"] * bool(group)
        at += width
    headings = [column.heading.split("\n")[bool(column.group) :] for column in table.columns]
    columns = "l" * len(table.labels) + "r" * len(table.values)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *([_line(spans), " ".join(rules)] if rules else []),
            *(_line(map(escape, row)) for row in zip_longest(*headings, fillvalue="")),
            r"\midrule",
            *map(_line, rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"

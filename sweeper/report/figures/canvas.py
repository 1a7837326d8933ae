"""All figures share this style, safe text, panel layout, small print and saving."""

import io
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from sweeper.report.figures.colours import MUTED
from sweeper.report.stamp import shown
from sweeper.study.report_block import Style
from sweeper.text import SUBSCRIPT

NOTEBOOK_DPI = 110
CHARACTER = 0.072
"""An average character of a tick label takes this many inches."""
CELL_TEXT, WIDE_ONLY = "cell", "wide only"
"""A narrow page breaks the lines of the first kind of artist, and leaves out the second."""
_STUDY_STYLE: ContextVar[Style | None] = ContextVar("style", default=None)
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaed",
    "axes.axisbelow": True,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}


class Picture(Figure):
    """A notebook shows it even if pyplot was never imported."""

    paragraphs: Sequence[str] = ()
    key: tuple[list[Artist], list[str], str | None] | None = None
    """These are the small print and the legend, which a narrower page lays out anew."""

    def _repr_png_(self) -> bytes:
        return notebook_png(self)


@contextmanager
def styled() -> Iterator[None]:
    """Gives the same look whatever the user's matplotlib settings, which are left as they were."""
    with style.context(["default", _STYLE]):
        yield


@contextmanager
def small_print(style: Style) -> Iterator[None]:
    with _STUDY_STYLE.set(style):
        yield


def literal(text: str, width: int | None = None) -> str:
    """Escapes text so that matplotlib shows it as it is, but for the subscript of `λ_fa`."""
    lines = _wrap(text, width) if width else [text]
    plain = "\n".join(lines).replace("$", r"\$")
    return SUBSCRIPT.sub(lambda match: rf"$_{{\mathrm{{{match[1]}}}}}$", plain)


def _wrap(text: str, width: int) -> list[str]:
    """A key or path too long for a line breaks after a separator, not within a word."""

    def in_lines(word: re.Match[str]) -> str:
        lines = [""]
        for piece in re.split(r"(?<=[._/=-])(?=[^\W\d])", word[0]):
            if lines[-1] and len(lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
        return " ".join(lines)

    return textwrap.wrap(re.sub(r"\S+", in_lines, text), width, break_on_hyphens=False)


def longest(labels: Iterable[str]) -> int:
    return max((len(line) for label in labels for line in label.splitlines()), default=0)


def sheet(
    title: str,
    panels: Sequence[str],
    size: tuple[float, float],
    notes: Sequence[str],
    stamp: Sequence[str],
    margin: float = 0,
    columns: int | None = None,
    share_y: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Makes a titled panel of `size` inches for each of `panels`, above the small print.

    `margin` is the width kept for a legend or a colour bar.
    """
    count = len(panels)
    columns = min(count, columns or (count if count <= 3 else math.ceil(math.sqrt(count))))
    rows = math.ceil(count / columns)
    width = max(4.6, size[0] * columns + margin)
    wanted = _STUDY_STYLE.get() or Style()
    paragraphs = list(filter(None, (" ".join(notes) * wanted.captions, *shown([*stamp], wanted))))
    text = "\n".join(literal(each, int((width - 0.2) * 18)) for each in paragraphs)
    headings = [literal(panel, int(size[0] / CHARACTER) - 8) for panel in panels]
    heading = 0.17 * max(len(text.splitlines()) for text in headings)
    height = (size[1] + heading) * rows + 0.125 * len(text.splitlines()) + 0.2
    figure = Picture(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    figure.set_label(title)
    figure.paragraphs = paragraphs
    figure.supxlabel(text, x=0.08 / width, ha="left", fontsize=7, color=MUTED)
    axes: list[Axes] = []
    for index, name in enumerate(headings, start=1):
        shared = axes[0] if share_y and axes else None
        axes.append(figure.add_subplot(rows, columns, index, title=name, sharey=shared))
    return figure, axes


def legend_width(labels: Iterable[str]) -> float:
    widest = longest(literal(label, 32) for label in labels)
    return 0.6 + 0.85 * CHARACTER * min(widest, 32) if widest else 0


def legend(figure: Figure, handles: dict[str, Artist], title: str = "") -> None:
    if handles:
        labels = [literal(label, 32) for label in handles]
        heading = literal(title, 28) or None
        figure.legend([*handles.values()], labels, title=heading, loc="outside right upper")
        if isinstance(figure, Picture):
            figure.key = [*handles.values()], labels, heading


def say(axes: Axes, text: str, width: int = 36) -> None:
    """Writes this in place of a panel that has nothing to show."""
    axes.set_axis_off()
    centred: Any = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.5, literal(text, width), color=MUTED, **centred)


def notebook_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format="png", dpi=NOTEBOOK_DPI)
    return buffer.getvalue()

"""A figure is saved as a PNG for the screen, and as a PDF that fits a two-column article."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from sweeper.report.figures.canvas import CELL_TEXT, WIDE_ONLY, Picture, literal, longest, styled

DPI = 200
MOST_PIXELS = 3600
COLUMN, PAGE = 3.3, 6.9
"""These are the usual widths of a column and of the text, in inches."""
SHRINK, SMALLEST_TYPE = 0.8, 6
CHARACTER = 0.6 / 72
"""A character takes about this many inches for each point of its size."""
NARROWEST_PLOT = 1.1


@styled()
def save(figure: Figure, folder: Path, name: str) -> list[Path]:
    """The figure is left as the PDF has it."""
    png, pdf = folder / f"{name}.png", folder / f"{name}.pdf"
    figure.set_dpi(min(DPI, int(MOST_PIXELS / max(figure.get_size_inches()))))
    _lay_out(figure)
    figure.savefig(png, dpi=figure.dpi)
    if isinstance(figure, Picture) and _fits_page(figure):
        _fit_to_article(figure)
    figure.savefig(pdf, dpi=DPI, metadata={"CreationDate": None})
    return [png, pdf]


def _lay_out(figure: Figure) -> None:
    """Left to itself, each savefig would lay the figure out and draw it twice."""
    figure.set_layout_engine("constrained")
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine("none")


def _fits_page(figure: Figure) -> bool:
    """Lines can be drawn narrower, but numbers in cells and long tick labels cannot."""
    spots = (axes.get_subplotspec() for axes in figure.axes)
    across = max((spot.get_gridspec().ncols for spot in spots if spot), default=1)
    ticks = longest(label.get_text() for axes in figure.axes for label in axes.get_yticklabels())
    can_narrow = 1 < across <= 3 and ticks <= 8 and not any(map(_cell_texts, figure.axes))
    return can_narrow or figure.get_figwidth() * SHRINK <= PAGE * 1.1


def _fit_to_article(figure: Picture) -> None:
    """Takes a column if one panel fits into that, and else the page."""
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    notes = next(text for text in figure.texts if text.get_text() == figure.get_supxlabel())
    height = (figure.get_figheight() - 0.125 * len(notes.get_text().splitlines())) * SHRINK
    for text in figure.findobj(Text):
        text.set_fontsize(max(SMALLEST_TYPE, float(text.get_fontsize()) * SHRINK))
    for axes in figure.axes:
        axes.tick_params(labelsize=9 * SHRINK)
    is_column = len(panels) == 1 and _fits_column(panels[0])
    width, key_rows = COLUMN if is_column else PAGE, 0
    if is_column:
        for side in [child for child in panels[0].child_axes if child.get_gid() == WIDE_ONLY]:
            side.remove()
        for text in _cell_texts(panels[0]):
            text.set_text(text.get_text().replace(" ±", "\n±"))
    if figure.key:
        handles, labels, title = figure.key
        figure.legends.clear()
        across = max(1, int(width / (0.5 + 6.4 * CHARACTER * longest(labels))))
        style = {"fontsize": 6.4, "title_fontsize": 6.4, "ncols": across, "columnspacing": 1}
        figure.legend(handles, labels, title=title, loc="outside upper center", **style)
        key_rows = -(-len(labels) // across) + bool(title)
    characters = int((width - 0.15) / (SMALLEST_TYPE * CHARACTER * 0.9))
    notes.set_text("\n".join(literal(text, characters) for text in figure.paragraphs))
    lines = len(notes.get_text().splitlines())
    figure.set_size_inches(width, height + 0.105 * lines + 0.14 * key_rows)
    _lay_out(figure)


def _cell_texts(axes: Axes) -> list[Text]:
    return [text for text in axes.texts if text.get_gid() == CELL_TEXT]


def _fits_column(axes: Axes) -> bool:
    labels = longest(label.get_text() for label in axes.get_yticklabels())
    room = COLUMN - 0.45 - labels * 7.2 * CHARACTER - 0.6 * (len(axes.figure.axes) > 1)
    cells = _cell_texts(axes)
    text = longest(cell.get_text().replace(" ±", "\n±") for cell in cells) * 6.4 * CHARACTER
    columns = len({cell.get_position()[0] for cell in cells})
    names = [label for label in axes.get_xticklabels() if not label.get_rotation()]
    ticks = len(names) * longest(label.get_text() for label in names) * 7.2 * CHARACTER
    is_named = len(cells) > 0 or not any(label.get_text()[-1:].isdigit() for label in names)
    return room >= max(NARROWEST_PLOT, columns * (text + 0.04), ticks * is_named)

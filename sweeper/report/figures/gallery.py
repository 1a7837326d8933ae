"""Figures by name, as a notebook shows them."""

import base64
import html

from matplotlib.figure import Figure

from sweeper.report.figures.canvas import notebook_png


class Gallery(dict[str, Figure]):
    def _repr_html_(self) -> str:
        parts = []
        for name, figure in self.items():
            png = base64.b64encode(notebook_png(figure)).decode()
            title = html.escape(f"{name}: {figure.get_label()}")
            parts.append(f'<h4>{title}</h4><img alt="{title}" src="data:image/png;base64,{png}">')
        return "\n".join(parts) or "<p>There is nothing to draw.</p>"

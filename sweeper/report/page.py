"""This renders the HTML templates, and escapes everything that goes into them."""

import base64
from typing import Any

import jinja2
from markupsafe import Markup, escape

from sweeper.text import SUBSCRIPT

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sweeper.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "prose": lambda text: Markup(SUBSCRIPT.sub(r"<sub>\1</sub>", str(escape(text)))),
    "png_width": lambda png: int.from_bytes(png[16:20]),
    "base64": lambda data: base64.b64encode(data).decode(),
}


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)

"""report.html: one page that needs no other file and no network."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup, escape

from sweeper.report.failures import failures
from sweeper.report.provenance import provenance
from sweeper.report.results import Results
from sweeper.report.stamp import stamp
from sweeper.report.tables.catalogue import all_tables
from sweeper.report.tables.time_spent import time_table
from sweeper.report.text import SUBSCRIPT

MOST_RUNS = 10_000
MOST_CELLS = 2500
MOST_NOTEBOOK_CELLS = 100


def page(results: Results, pictures: Mapping[str, tuple[str, bytes]]) -> str:
    """`pictures` holds each figure's title and PNG, by name."""
    analysis = results.analysis
    runs = results.trials.dropna(axis="columns", how="all").head(MOST_RUNS)
    return _TEMPLATES.get_template("report.html").render(
        title=results.plan.title,
        stamp=stamp(analysis),
        findings=results.findings,
        tables=all_tables(analysis, MOST_CELLS),
        pictures=pictures,
        run_count=len(results.trials),
        run_columns=list(runs.columns),
        runs=[[_cell(value) for value in row] for row in runs.itertuples(index=False)],
        failures=failures(analysis),
        time=time_table(analysis),
        provenance=provenance(analysis),
        study=results.plan.study.model_dump_json(indent=2, exclude_defaults=True),
    )


def fragment(results: Results) -> str:
    """The findings and tables, for a notebook."""
    return _TEMPLATES.get_template("fragment.html").render(
        stamp=stamp(results.analysis),
        findings=results.findings,
        tables=all_tables(results.analysis, MOST_NOTEBOOK_CELLS),
    )


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _prose(text: str) -> Markup:
    return Markup(SUBSCRIPT.sub(r"<sub>\1</sub>", str(escape(text))))


def _png_width(png: bytes) -> int:
    return int.from_bytes(png[16:20])


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sweeper.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "prose": _prose,
    "png_width": _png_width,
    "base64": lambda data: base64.b64encode(data).decode(),
}

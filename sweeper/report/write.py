"""These functions write a report's files."""

from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.report.figures.files import save
from sweeper.report.page import render
from sweeper.report.provenance import failures, provenance, time_table
from sweeper.report.results import Results
from sweeper.report.stamp import shown
from sweeper.report.tables.latex import latex
from sweeper.report.tables.markdown import markdown

MOST_PAGE_RUNS = 10_000
MOST_PAGE_CELLS = 2500


def write_report(results: Results, folder: Path) -> list[Path]:
    """Writes the tables, the figures and a page that needs no other file and no network."""
    paths, pictures, analysis = write_tables(results, folder), {}, results.analysis
    for name, figure in results.figures().items():
        png, pdf = save(figure, folder, name)
        pictures[name] = (str(figure.get_label()), png.read_bytes())
        paths += [png, pdf]
    runs = results.trials.dropna(axis="columns", how="all").head(MOST_PAGE_RUNS)
    page = render(
        "report.html",
        results=results,
        tables=results.tables(MOST_PAGE_CELLS),
        pictures=pictures,
        run_columns=list(runs.columns),
        runs=runs.astype(object).where(runs.notna(), None).to_numpy().tolist(),
        failures=failures(analysis),
        time=time_table(analysis),
        provenance=provenance(analysis),
    )
    return [*paths, _write(folder / "report.html", page)]


def write_tables(results: Results, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    names = ["trials", "summary", *results.analysis.effects]
    names += ["validators"] if results.analysis.validators else []
    paths = [_write(folder / f"{name}.csv", _csv(getattr(results, name))) for name in names]
    style = results.plan.study.style
    stamp = shown(results.analysis.stamp, style)
    for name, table in results.tables().items():
        paths.append(_write(folder / f"{name}.md", markdown(table, stamp, style.captions)))
        paths.append(_write(folder / f"{name}.tex", latex(table, stamp, style.captions)))
    return paths


def _csv(frame: pd.DataFrame) -> str:
    inert = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        inert[name] = frame[name].map(_inert)
    return inert.rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def _inert(value: Any) -> Any:
    """A spreadsheet would run text such as =1+1 as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def _write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
    return path

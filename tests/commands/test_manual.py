"""The manual's examples run, its studies are valid, and its links lead somewhere."""

import ast
import doctest
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import pytest

from sweeper.cli import app
from sweeper.errors import Stopped
from sweeper.report.write import write_tables
from sweeper.study.load import load_study
from tests.project import HEAD, REPOSITORY
from tests.report.studies import make
from tests.without_ray import replace_ray, work_through

README, DOCS = REPOSITORY / "README.md", REPOSITORY / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
TUTORIAL, AFTER_TUTORIAL = DOCS / "tutorial.md", DOCS / "how-to/tables-and-figures.md"
HOW_TOS = sorted({*DOCS.glob("how-to/*.md")} - {AFTER_TUTORIAL})
RUN_ID = r"\b[0-9a-f]{8}\b"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def in_project(project, monkeypatch):
    """Commands run in this process, without Ray, and their reports have tables but no figures."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv(
        "PATH", str(Path(sys.executable).parent), prepend=":"
    )  # for a script's numpy
    replace_ray(monkeypatch)
    monkeypatch.setattr("sweeper.report.write.write_report", write_tables)
    return project


def follow(page, project, capsys):
    """Does what a reader of the page does: saves each named file, and types each command."""
    run_ids = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if name := re.match(r"# (\w+\.\w+)\n", block):
            project.write(name[1], block)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(block, {}, page.name, None, 0)
            assert not doctest.DocTestRunner(verbose=False).run(session).failed
        elif language == "console":
            for command, shown in re.findall(r"\$ sweeper (.*)\n([^$]*)", block):
                with suppress(Stopped):  # One page shows a study with a failed run.
                    arguments = [run_ids.get(word, word) for word in shlex.split(command)]
                    app(arguments, standalone_mode=False)
                run_ids |= match_output(shown, capsys.readouterr().out)


def match_output(shown, printed):
    """Checks that the shown lines were printed in order, and maps shown run ids to real ones."""
    lines, run_ids = iter(printed.splitlines()), {}
    for wanted in shown.splitlines():
        if wanted != "...":
            found = next((line for line in lines if outline(line) == outline(wanted)), None)
            assert found is not None, f"The manual shows\n{wanted}\nbut the output is\n{printed}"
            run_ids |= zip(re.findall(RUN_ID, wanted), re.findall(RUN_ID, found), strict=True)
    return run_ids


def outline(line):
    """Leaves out what depends on the machine: ids, times, the order of runs, and decimals."""
    line = re.sub(r"^\[\d+/|  [\d.]+ s(  about .*)?$|─", "", line)
    return re.sub(rf"{RUN_ID}|\d+\.\d+", "#", line).split()


def assert_learns(records):
    assert {record.status for record in records} == {"done"}, [r.traceback for r in records]
    assert max(record.metrics["accuracy"] for record in records) > 0.8
    assert not any(record.unread for record in records)


def test_the_tutorial_prints_what_it_shows(in_project, capsys):
    starter = (REPOSITORY / "sweeper/starter/study.yaml").read_text()
    assert blocks(TUTORIAL.read_text(), "yaml")[0] == starter
    follow(TUTORIAL, in_project, capsys)
    follow(AFTER_TUTORIAL, in_project, capsys)
    assert_learns([record for record in in_project.records() if record.status != "pruned"])


@pytest.mark.parametrize("page", HOW_TOS, ids=lambda page: page.name)
def test_a_how_to_prints_what_it_shows(in_project, capsys, page):
    follow(page, in_project, capsys)
    assert any(record.status == "done" for record in in_project.records())


def test_the_trainer_with_stages_runs(project, capsys):
    follow(DOCS / "own-trainers.md", project, capsys)
    work_through(project)
    assert_learns(project.records())


def test_the_readmes_study_runs_through_the_manuals_python(in_project, capsys):
    follow(README, in_project, capsys)
    study = (in_project.folder / "study.yaml").read_text()
    in_project.write("study.yaml", study.replace("1e-4, 1e-3, ", "").replace("8, 32", "32"))
    names = {}
    for block in blocks((DOCS / "commands.md").read_text(), "python"):
        exec(block, names)
    assert_learns(in_project.records())
    assert len(names["results"].trials) == 6 and (in_project.folder / "mine.pdf").exists()


def test_the_architecture_pages_figure_is_drawn(monkeypatch):
    module = ModuleType("sweeper.report.figures.seeds")
    exec(blocks((DOCS / "architecture.md").read_text(), "python")[1], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr("sweeper.report.figures.catalogue.AUTOMATIC", ["seeds"])
    (axes,) = make(lambda config, seed: 10 + seed, seeds=2).figures()["seeds"].axes
    assert axes.collections[0].get_offsets().tolist() == [[0, 10], [1, 11]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_studies_are_valid_and_its_links_lead_somewhere(project, page):
    text = page.read_text()
    for block in blocks(text, "yaml"):
        head = [line for line in HEAD.splitlines(True) if line.split(":")[0] + ":" not in block]
        head = [line for line in head if not ("command:" in block and "trainer" in line)]
        if not block.startswith("report:"):  # which names the axes of a study not shown
            load_study(project.study(block, head="".join(head)))
    for block in blocks(text, "python"):
        ast.parse(block)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

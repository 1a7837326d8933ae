"""The manual's examples run, its studies are valid, and its links lead somewhere."""

import ast
import re
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sweeper.commands.init import copy_study
from sweeper.study.load import load_study
from tests.project import HEAD, REPOSITORY
from tests.without_ray import work_on, work_through

README, DOCS = REPOSITORY / "README.md", REPOSITORY / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def examples(page):
    """By heading, each section's Python with the study that follows it."""
    sections = page.read_text().split("\n## ")
    return {
        section.partition("\n")[0]: (code[0], blocks(section, "yaml")[0])
        for section in sections
        if (code := blocks(section, "python"))
    }


def lay_out(project, example):
    for name, text in zip(("train.py", "study.yaml"), example, strict=True):
        project.write(name, text)


def assert_learns(records):
    assert {record.status for record in records} == {"done"}, [r.traceback for r in records]
    assert max(record.metrics["accuracy"] for record in records) > 0.8
    assert not any(record.unread for record in records)


@pytest.mark.parametrize("heading", examples(DOCS / "own-trainers.md"))
def test_a_trainer_of_the_manual_runs(project, heading):
    lay_out(project, examples(DOCS / "own-trainers.md")[heading])
    work_through(project)
    assert_learns(project.records())


def test_the_readmes_study_runs_through_the_manuals_python(project, monkeypatch):
    lay_out(project, examples(README)["Your own study"])
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("sweeper.commands.run.private_ray", lambda machine: nullcontext())
    monkeypatch.setitem(
        sys.modules, "sweeper.execution.ray.tune", SimpleNamespace(run_on_tune=work_on)
    )
    names = {}
    for block in blocks((DOCS / "commands.md").read_text(), "python"):
        exec(block, names)
    assert_learns(project.records())
    assert len(names["results"].trials) == 27 and (project.folder / "mine.pdf").exists()


def test_the_readmes_ablation_passes_its_options_to_a_script(project):
    project.write("study.yaml", blocks(README.read_text(), "yaml")[1])
    project.write("data/rows.txt", "1")
    project.write("train.py", "import sys; print('test accuracy:', len(sys.argv[5:]))")
    records = project.store.records_of(work_through(project, "seeds=1")).values()
    assert [record.metrics["accuracy"] for record in records] == [0, 0, 1, 3]


def test_the_starter_runs(project):
    copy_study(None, project.folder)
    work_through(project, "seeds=1", "grid.lr=[0.01]")
    assert_learns(project.records())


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

import csv
import io
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pydantic import ValidationError
from rich.console import Console

from sweeper.report.axes import Axis
from sweeper.report.file_names import by_file_name
from sweeper.report.tables.markdown import escape
from sweeper.report.terminal import print_overview
from sweeper.report.write import write_tables
from sweeper.study.report_block import ReportEntry
from sweeper.text import Digits
from tests.report.studies import HOSTILE, make, noise


def hostile():
    return make(
        lambda config, seed: {"val_loss": config["v"] + noise(config, seed)},
        variants={name: {"v": v} for v, name in enumerate([*HOSTILE, "*é 中"])},
        grid={"a_b": ["top 5% & up", None]},
        metric={"name": "val_loss", "mode": "min"},
        seeds=2,
        plan={"profile": "de_mo", "overrides": ["seeds=2"], "data": ["A → B"]},
    )


def printed(results, width=200):
    console = Console(file=io.StringIO(), width=width)
    print_overview(results.overview, console)
    return console.file.getvalue()


def test_cells_show_their_spread_their_losses_and_the_best():
    values = {(1, "a"): [1, 3], (1, None): [50, "failed"], (2, "a"): ["diverged", None]}
    results = make(
        lambda config, seed: values.get((config["x"], config["y"]), [None] * 2)[seed],
        grid={"x": [2, 1], "y": ["a", None]},
        seeds=2,
    )
    table = results.tables()["table"]
    assert table.header == ["x", "y = a", "y = null"]
    assert table.rows == [
        ["1", "2.0 ± 1.4", "50.0 † (1/2)"],
        ["2", "1 diverged, 1 missing", "missing"],
    ]
    assert [column.bold for column in table.values] == [{0}, set()]
    notes = " ".join(table.notes)
    assert "sample standard deviation over 2 seeds" in notes and "highest acc" in notes


def test_a_third_axis_adds_rows_and_is_not_averaged():
    grid = {"x": [1, 2], "y": [10, 20], "z": [100, 200]}
    table = make(lambda config, seed: sum(config.values()), grid=grid).tables()["table"]
    assert table.header == ["z", "x", "y = 10", "y = 20"]
    assert table.rows[-1] == ["200", "2", "212", "222"] and len(table.rows) == 4


def test_published_figures_stay_in_their_own_columns():
    figures = {"ours": {"A": 99.9}, "theirs": {"A": "89.4 +- 0.2", "C": "no convergence"}}
    entry = {"rows": "variant", "columns": "set", "published": {"source": "P", "figures": figures}}
    results = make(
        lambda config, seed: {"A": 70, "B": 60}[config["set"]],
        grid={"set": {"A": {}, "B": {}}},
        variants={"ours": {}},
        report=[{"table": entry}],
    )
    table = results.tables()["table"]
    headings = [heading.replace("\n", " ") for heading in table.header[1:]]
    assert headings == ["A (measured)", "A (published)", "B (measured)", "C (published)"]
    assert table.rows == [
        ["ours", "70.0", "99.9", "60.0", "–"],
        ["theirs", "not run", "89.4 ± 0.2", "not run", "no convergence"],
    ]
    assert [column.bold for column in table.values] == [{0}, set(), set(), set()]
    assert "not measured here: P." in table.notes[-1]


@pytest.mark.parametrize(
    "entry",
    [
        {},
        "pie",
        {"curves": {}, "tsne": {}},
        {"heatmap": {"rows": "a", "columns": "a"}},
        {"table": {"rows": "a", "published": {"source": "P", "figures": {"x": {"y": 1}}}}},
    ],
)
def test_bad_entries_are_refused(entry):
    with pytest.raises(ValidationError):
        ReportEntry.model_validate(entry)


def test_entries_tell_the_axes_that_they_name():
    entries = [{"line": {"x": "a", "hue": "variant"}}, {"tsne": {"where": {"b": 1}}}, "curves"]
    assert [ReportEntry.model_validate(entry).swept_keys() for entry in entries] == [
        {("line", "x"): "a", ("line", "hue"): "variant"},
        {("tsne", "where", "b"): "b"},
        {},
    ]


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([10 ** (i / 4) for i in (4, 0, 1, 2, 3)], ["1", "1.78", "3.16", "5.62", "10"]),
        ([0.1 + 0.2, None, 1024.0], ["0.3", "1024", "null"]),
        ([0.10001, 0.10002], ["0.10001", "0.10002"]),
        ([1, True, "1"], ["1", "true", '"1"']),
        (["b\x1b[31m", [1, 2]], ["b\\x1b[31m", "[1, 2]"]),
    ],
)
def test_ticks_are_short_distinct_and_ordered(values, ticks):
    assert Axis("x", "x", values).ticks == ticks


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([87.64, 80.0], ["87.6", "80.0"]),
        ([98.76, 98.75], ["98.76", "98.75"]),
        ([0.954, 0.951], ["0.954", "0.951"]),
        ([1e-9, 2.5e-9], ["1e-09", "2.5e-09"]),
        ([0.0004, 3.0, 5.0, 2e12], ["0.0004", "3.00", "5.00", "2e+12"]),
    ],
)
def test_numbers_keep_the_digits_that_matter(values, texts):
    assert list(map(Digits.fitting(values), values)) == texts


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("ab1 _*`|[]()<>/&#;\\!$~λ", min_size=1, max_size=10).map(str.strip).filter(bool))
def test_markdown_shows_any_text_as_it_is(text):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(f"| h |\n|--|\n| {escape(text)} |")
    cell = [token for token in tokens if token.type == "inline"][-1]
    assert [(child.type, child.content) for child in cell.children] == [("text", text)]


def test_csv_holds_no_formula_but_keeps_negative_numbers(tmp_path):
    results = make(lambda config, seed: {"acc": -1, "@m": 2}, grid={"x": ["=1+1", -3]})
    write_tables(results, tmp_path)
    rows = list(csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()))
    assert [(row["x"], row["acc"], row["'@m"]) for row in rows] == [
        ("'=1+1", "-1.0", "2.0"),
        ("-3", "-1.0", "2.0"),
    ]


def test_file_names_stay_in_their_folder_and_differ():
    wanted = ["../../x", "X", "<b>x</b>", "a|b", "..", "λ"]
    names = by_file_name((name, 0) for name in wanted)
    assert list(names) == ["x", "X-2", "b_x_b", "a_b", "unnamed", "λ"]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no TeX")
def test_latex_compiles_with_any_names_and_any_size(tmp_path):
    write_tables(hostile(), tmp_path)
    large = make(lambda c, s: noise(c, s), grid={"x": [*range(50)], "y": [*range(20)]}, seeds=2)
    write_tables(large, tmp_path / "large")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs}"
        r"\begin{document}\input{large/table}\clearpage\input{table}\input{ablation}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout and "Overfull" not in done.stdout
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for name in ("<b>x</b>", "[red]", "a|b", "top 5% & up", "--set seeds=2", "A → B"):
        assert name in text
    assert r"\$x\$" in (tmp_path / "table.tex").read_text()


def test_the_terminal_shows_names_as_text_with_the_stamp():
    text = printed(hostile())
    assert all(name in text for name in HOSTILE)
    assert "profile de_mo · --set seeds=2 · A → B · 2 seeds" in text


def test_a_narrow_terminal_cuts_no_number_short():
    results = make(
        lambda c, seed: 1000 + 10 * c["x"] + c["y"], grid={"x": [1, 2], "y": [*range(9)]}
    )
    words = printed(results, width=40).split()
    assert all(str(1000 + 10 * x + y) in words for x in (1, 2) for y in range(9))


def test_a_large_study_is_whole_in_its_files_and_cut_in_the_terminal():
    results = make(lambda c, seed: 100 * c["x"] + c["y"], grid={"x": [*range(40)], "y": [1, 2, 3]})
    assert len(results.tables()["table"].rows) == 40
    assert [row[-1] for row in results.overview.tables["table"].rows[:2]] == ["3903", "3902"]
    assert "The best 15 of 120 cells" in printed(results)

"""On generated projects, after a random edit, the table is that of running each cell by hand."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from tests.without_ray import work_through

READERS = {
    "open": "float(open({path!r}).read())",
    "pathlib": "float(Path(__file__).parent.joinpath({path!r}).read_text())",
    "numpy": "float(__import__('numpy').loadtxt({path!r}))",
    "pandas": "float(__import__('pandas').read_csv({path!r}, header=None).iloc[0, 0])",
    "child": "float(subprocess.check_output(['awk', '{{print $1}}', {path!r}]))",
}
MODEL = """
import glob, json, os, subprocess, sys
from pathlib import Path
from parts import layers

def score(x):
    with open(os.environ["NOTES"], "a") as notes:
        notes.write("[]\\n")
    value = x * layers.WIDTH + {read} + float(os.environ.get("BOOST", 0))
    value += sum(len(Path(name).read_text()) for name in glob.glob("extra/*.txt"))
    value += 1000 * os.path.exists("override.yaml")
    os.makedirs("out", exist_ok=True)
    if not os.path.exists("out/last.ckpt"):
        Path("out/last.ckpt").write_text(str(value))
    return {{"score": float(Path("out/last.ckpt").read_text())}}

def train(config, trial):
    return score(config["x"])

if __name__ == "__main__":
    print(json.dumps(score(float(sys.argv[1]))))
"""
PROGRAMS = {
    "function": "trainer: train.py:train",
    "script": "command: [python, train.py, '{x}']",
    "wrapper": "command: [bash, run.sh, '{x}']",
}
CHANGES = {
    "data": lambda p, data: p.write(data, "8"),
    "module": lambda p, data: p.write("parts/layers.py", "WIDTH = 4"),
    "new data": lambda p, data: p.write("extra/b.txt", "more"),
    "lost data": lambda p, data: (p.folder / "extra/a.txt").unlink(),
    "looked-up file": lambda p, data: p.write("override.yaml", ""),
    "shadowing module": lambda p, data: p.write("parts/layers/__init__.py", "WIDTH = 5"),
    "variable": lambda p, data: os.environ.update(BOOST="50"),
}
NO_CHANGES = {
    "nothing": lambda p, data: None,
    "comment": lambda p, data: p.write("parts/layers.py", "# BOOST it?\nWIDTH = (3)"),
    "same content": lambda p, data: p.write(data, "7"),
    "unread file": lambda p, data: [p.write(name, "1") for name in ("README", "data/b", "plot.py")],
    "unnamed variable": lambda p, data: os.environ.update(UNRELATED="1"),
}
EDITS = [*CHANGES, *NO_CHANGES]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROJECT_SEEDS", len(EDITS) + 4))))
def test_the_table_is_that_of_fresh_copies(project, tmp_path, monkeypatch, seed):
    draw, edit = random.Random(seed), EDITS[seed % len(EDITS)]
    isolation = "copy" if seed % 16 >= len(EDITS) else "trace"
    data = draw.choice(["a.csv", "data/a.csv", *["../a.csv"] * (isolation == "trace")])
    kind, read = draw.choice([*PROGRAMS]), draw.choice([*READERS.values()]).format(path=data)
    for name in ("BOOST", "UNRELATED"):
        monkeypatch.setenv(name, "0")
    monkeypatch.setenv("NOTES", str(notes := tmp_path / "notes"))
    files = {"train.py": MODEL.format(read=read), "parts/layers.py": "WIDTH = 3", data: "7"}
    for name, text in (files | {"run.sh": 'python train.py "$@"', "extra/a.txt": "a"}).items():
        project.write(name, text)
    grid = f"grid: {{x: [1, 2]}}\nisolation: {isolation}\n"
    project.study(grid + PROGRAMS[kind], "metric: {name: score, mode: max}\n")

    work_through(project)
    (CHANGES | NO_CHANGES)[edit](project, data)
    notes.unlink()
    records = project.store.records_of(work_through(project)).values()
    assert notes.exists() == (edit in CHANGES or (edit, isolation) == ("unread file", "copy"))
    assert [record.metrics["score"] for record in records] == [by_hand(project, x) for x in (1, 2)]
    assert not (project.folder / "out").exists()


def by_hand(project, x):
    ignored = shutil.ignore_patterns("results")
    copy = shutil.copytree(project.folder, project.folder.with_name(f"copy{x}"), ignore=ignored)
    return json.loads(subprocess.check_output([sys.executable, "train.py", str(x)], cwd=copy))[
        "score"
    ]

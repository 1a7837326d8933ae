"""A project and its results as commit b0218b4 wrote them, under Python 3.11 and PyTorch 2.14."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import sweeper
from tests.project import tree_of

STUDIES = {"grid": 8, "script": 4, "search": 12, "uda": 2}


def unpack(name, project):
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        archive.extractall(project.folder, filter="data")
    return project


def rounded(project, table, name):
    """An interval's last digits depend on the order of the sums. Ties are now of two kinds."""
    rows = project.table(table, f"results/{name}")
    for row in rows:
        row |= {k: f"{float(v):.12g}" for k, v in row.items() if v and ("ci_" in k or k == "x")}
        for mark in ("tied_with_best", "unresolved"):
            row.pop(mark, None)
    return rows


@pytest.fixture
def stored(project):
    return unpack("format1.tar.xz", project)


@pytest.mark.parametrize("name", STUDIES)
def test_a_report_holds_the_stored_numbers(stored, name):
    before = [rounded(stored, table, name) for table in ("trials", "summary")]
    output = stored.sweeper("report", f"{name}.yaml")
    assert (stored.folder / "results" / name / "report.html").exists()
    assert [rounded(stored, table, name) for table in ("trials", "summary")] == before
    assert name == "uda" or "Changed" not in output

    status = json.loads(stored.sweeper("status", f"{name}.yaml", "--json").splitlines()[-1])
    assert (status["total"], status["failed"]) == (STUDIES[name], 2 * (name == "grid"))
    loaded = sweeper.load(stored.folder / f"{name}.yaml", results=stored.folder / "results")
    assert sorted(loaded.trials["run_id"]) == sorted(row["run_id"] for row in before[0])


def test_show_has_the_curve_and_the_files(stored):
    row = next(row for row in stored.table(report="results/grid") if row["x"] == "0.5")
    shown = stored.sweeper("show", row["run_id"])
    assert "8.25" in shown
    assert "model.txt" in shown


def test_kept_models_predict_as_they_did(stored):
    from trainers.classifier import Classifier

    then = json.loads((stored.folder / "probabilities.json").read_text())
    assert len(then) == 2
    for run_id, probabilities in then.items():
        now = Classifier(stored.store.files(run_id)).probabilities(stored.folder / "digit.png")
        np.testing.assert_allclose(now, probabilities, atol=1e-5)


@pytest.mark.parametrize("name", ["grid", "script", "search"])
def test_accept_code_adopts_stored_runs_without_training_and_then_follows_edits(stored, name):
    before = rounded(stored, "summary", name)
    failed = 2 * (name == "grid")
    assert "--accept-code reuses them" in stored.sweeper("plan", f"{name}.yaml")
    output = stored.sweeper("run", f"{name}.yaml", "--accept-code", code=int(bool(failed)))
    assert f"{STUDIES[name] - failed} done, {failed} to do" in output
    assert rounded(stored, "summary", name) == before

    def reasons():
        return json.loads(stored.sweeper("plan", f"{name}.yaml", "--json"))["reasons"]

    stored.write("notes.txt", "unread")
    assert sum(reasons().values()) == failed
    edited = "script.py" if name == "script" else "offset.txt"
    stored.write(edited, "1")
    assert name == "search" or any(edited in reason for reason in reasons())


def test_runs_on_other_data_are_not_adopted(stored):
    stored.write("offset.txt", "0.5")
    assert "0 done, 8 to do" in stored.sweeper("run", "grid.yaml", "--accept-code", code=1)


SECRETS = ["hf_0aBcDeFg1", "k3y-in-option", "first-pa55", "second-pa55", "73195", "in-the-shell-9"]


def test_secrets_that_were_stored_are_shown_nowhere_and_their_runs_are_adopted(project):
    """The same commit wrote this folder, under Python 3.14. Paths in tracebacks were edited."""
    unpack("format1_secrets.tar.xz", project)
    old = tree_of(project.store.root)
    assert all(secret.encode() in b"".join(old.values()) for secret in SECRETS)
    study = project.folder / "study.yaml"
    study.write_text(study.read_text() + "secrets: [service.code]\n")
    project.environment["WANDB_API_KEY"] = SECRETS[5]

    printed = project.sweeper("report", "study.yaml")
    assert "changed" not in printed.lower()
    rows = project.table()
    assert [row["score"] for row in rows] == ["10.0", "11.0", "", ""]
    printed += project.sweeper("status", "study.yaml") + project.sweeper("show", rows[2]["run_id"])
    for viewer in ("optuna", "tensorboard"):
        printed += project.sweeper("export", "study.yaml", "--to", viewer)
    options = ["--set", f"config.hf_token={SECRETS[0]}", "--set", "grid.x=[1]"]
    printed += project.run("--accept-code", *options)
    assert "2 done, 0 to do" in printed and project.scores() == [10, 11]

    new = {n: own for n, own in tree_of(project.store.root).items() if own not in old.values()}
    written = printed.encode() + repr([*new]).encode() + b"".join(new.values())
    assert [secret for secret in SECRETS if secret.encode() in written] == []
    assert "<secret:hf_token>" in printed and any(name.endswith("hparams.yaml") for name in new)

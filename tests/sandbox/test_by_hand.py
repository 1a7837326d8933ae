"""What a training by hand leaves in the project neither starts the runs nor outdates them."""

import shutil
import subprocess
import sys

import pytest

from tests.project import tree_of
from tests.without_ray import work_through

STUDY = "command: [python, train.py, '{rate}']\ngrid: {rate: [8, 4]}\n"
METRIC = "metric: {name: score, mode: max}\n"
START = """
import glob, json, os, sys, time
from pathlib import Path

rate, epochs = float(sys.argv[1]), int((sys.argv[2:] or [4])[0])
with open(os.environ["XDG_CACHE_HOME"] + "/starts", "a") as starts:
    starts.write(".")
"""
RESUME = """
done, w = 0, 0
{find}
for epoch in range(done + 1, epochs + 1):
    w += rate / 4
    (path := Path(f"{name}")).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps([epoch, w]))
print(json.dumps(dict(score=w)))
"""
LOAD = "done, w = json.loads(Path({}).read_text())"
NEWEST = "if found := sorted(glob.glob({!r})): " + LOAD.format("found[-1]")
SCRIPTS = {
    "numbered folders": (
        NEWEST.format("out/checkpoint-*/weights")
        + "\nassert found or not glob.glob('out/*'), 'the output folder is not empty'",
        "out/checkpoint-{epoch}/weights",
    ),
    "numbered files": (NEWEST.format("net*"), "net{epoch}"),
    "named by the config": (NEWEST.format("*.pth"), "{'abcdefghi'[int(rate)]}.pth"),
    "one file": (f"try: {LOAD.format(repr('last.ckpt'))}\nexcept OSError: pass", "last.ckpt"),
    "beside a pretrained one": (
        "open('models/pretrained.pt').read()\n" + NEWEST.format("models/epoch*"),
        "models/epoch{epoch}.pt",
    ),
}


def lay_out(project, script, study=""):
    project.flag("starts")
    project.write("train.py", START + script)
    project.study(STUDY + study, METRIC)


def by_hand(project, *arguments):
    command = [sys.executable, "train.py", *map(str, arguments)]
    subprocess.run(command, cwd=project.folder, check=True, capture_output=True)


def starts(project):
    return len(project.flag("starts").read_text())


def resuming(project, kind, study=""):
    find, name = SCRIPTS[kind]
    lay_out(project, RESUME.format(find=find, name=name), study)
    project.write("models/pretrained.pt", "1")


def records(project, *overrides):
    return list(project.store.records_of(work_through(project, *overrides)).values())


def test_a_leftover_checkpoint_stops_the_study_until_it_is_moved_away(project):
    resuming(project, "numbered folders")
    by_hand(project, 100, 2)
    left = tree_of(project.folder / "out")
    output = " ".join(project.run(code=1).split())
    assert "reads out/checkpoint-2/weights" in output and "Move out away" in output
    assert "done" not in {row["status"] for row in project.table()}
    assert tree_of(project.folder / "out") == left
    shutil.rmtree(project.folder / "out")
    project.run()
    assert project.scores() == [8, 4]


@pytest.mark.parametrize(
    ("epochs", "isolation"), [(2, "trace"), (4, "trace"), (4, "copy")], ids=str
)
@pytest.mark.parametrize("kind", SCRIPTS)
def test_a_leftover_is_found_however_the_script_resumes(project, kind, epochs, isolation):
    """After four epochs nothing is left to train, and the run writes nothing."""
    resuming(project, kind, f"isolation: {isolation}")
    by_hand(project, 2, epochs)
    (record,) = records(project)
    assert "list it under inputs" in record.error and "pretrained" not in record.error


def test_a_leftover_with_one_cells_own_config_starts_no_other_cell(project):
    resuming(project, "one file")
    by_hand(project, 8)
    same, other = records(project)
    assert same.metrics["score"] == 8 and "reads last.ckpt" in other.error


def test_a_checkpoint_under_inputs_starts_every_run(project):
    resuming(project, "numbered folders", "inputs: [out]")
    by_hand(project, 100, 2)
    assert [record.metrics["score"] for record in records(project)] == [54, 52]


PRETRAINED = {
    "needed": "",
    "optional": "if not start.exists(): start = Path(os.devnull)",
    "downloaded": "if not start.exists(): start.write_text('10')",
}
FINE_TUNE = """
start = Path("checkpoints/pretrained.ckpt")
os.makedirs("checkpoints", exist_ok=True)
{}
w = rate + float(start.read_text() or 0)
Path("checkpoints/epoch1.ckpt").write_text(str(w))
print(json.dumps(dict(score=w)))
"""


@pytest.mark.parametrize("isolation", ["trace", "copy"])
@pytest.mark.parametrize("kind", PRETRAINED)
def test_a_pretrained_model_beside_the_output_is_an_input(project, kind, isolation):
    lay_out(project, FINE_TUNE.format(PRETRAINED[kind]), f"isolation: {isolation}")
    project.write("checkpoints/pretrained.ckpt", "10")
    assert [record.metrics["score"] for record in records(project)] == [18, 14]
    before = starts(project)
    assert [r.metrics["score"] for r in records(project, "grid.rate=[8, 4, 2]")] == [18, 14, 12]
    assert starts(project) == before + 1


LOGGING = """
{choose}
os.makedirs(folder)
Path(folder, "best.ckpt").write_text(str(rate))
print(json.dumps(dict(score=float(Path(folder, "best.ckpt").read_text()))))
"""
LOG_FOLDERS = {
    "Lightning": """
names = os.listdir("logs/csv") if os.path.isdir("logs/csv") else []
taken = [int(name[8:]) for name in names if os.path.isdir(f"logs/csv/{name}")]
folder = f"logs/csv/version_{max(taken, default=-1) + 1}"
""",
    "Hydra": "os.listdir(); folder = time.strftime(f'logs/%Y-%m-%d/%H-%M-%S-{os.getpid()}')",
}


@pytest.mark.parametrize("had_logs", [False, True])
@pytest.mark.parametrize("kind", LOG_FOLDERS)
def test_the_logs_of_a_training_by_hand_outdate_no_run(project, kind, had_logs):
    lay_out(project, LOGGING.format(choose=LOG_FOLDERS[kind]))
    if had_logs:
        by_hand(project, 1)
    assert [record.metrics["score"] for record in records(project)] == [8, 4]
    by_hand(project, 2)
    assert project.reasons() == {}
    if kind == "Lightning":
        shutil.rmtree(project.folder / "logs")
        assert project.reasons() == {}


COUNTING = """
os.makedirs("data", exist_ok=True)
if "extra.txt" not in os.listdir("data"):
    Path("data/extra.txt").write_text("1")
score = sum(float(path.read_text()) for path in Path("data").glob("*.txt"))
Path("data/run_0").mkdir()
print(json.dumps(dict(score=score)))
"""


@pytest.mark.parametrize(("new", "score"), [("part2.txt", 7), ("extra.txt", 6)])
def test_new_data_in_a_folder_of_output_still_counts(project, new, score):
    lay_out(project, COUNTING)
    project.write("data/part1.txt", "1")
    assert [record.metrics["score"] for record in records(project)] == [2, 2]
    project.write(f"data/{new}", "5")
    assert [record.metrics["score"] for record in records(project)] == [score] * 2


def test_a_cache_from_a_training_by_hand_stops_the_study_if_it_depends_on_the_config(project):
    lay_out(project, COUNTING.replace('write_text("1")', "write_text(str(rate))"))
    by_hand(project, 2)
    (project.folder / "data/run_0").rmdir()
    assert "reads data/extra.txt" in records(project)[-1].error

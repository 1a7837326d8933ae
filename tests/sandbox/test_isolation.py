"""Each run behaves as it would by hand in a fresh copy, and leaves nothing behind."""

import os
import signal
from collections import Counter

import pytest

from sweeper.execution.machine import this_machine
from tests.project import NOTING, finish, tree_of, wait_for
from tests.without_ray import work_through

METRIC = "metric: {name: score, mode: max}\n"
RESUMING = """
import sys

quality, folder = float(sys.argv[1]), Path(os.environ.get("CHECKPOINTS", "checkpoints"))
folder.mkdir(exist_ok=True)
state = {"epoch": 0, "w": 0.0}
if (folder / "last.ckpt").exists():
    state = json.loads((folder / "last.ckpt").read_text())
for epoch in range(state["epoch"], 4):
    note(quality, epoch)
    while epoch == 2 and flag("hold"):
        time.sleep(0.05)
    state = {"epoch": epoch + 1, "w": state["w"] + quality / 4}
    (folder / "tmp").write_text(json.dumps(state))
    os.replace(folder / "tmp", folder / "last.ckpt")
print(json.dumps({"score": state["w"]}))
"""


@pytest.fixture
def resuming(project):
    project.write("train.py", NOTING + RESUMING)
    project.study("command: [python, train.py, '{quality}']\ngrid: {quality: [8, 4, 2]}", METRIC)
    return project


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_a_script_resumes_from_its_own_checkpoint_only(resuming, isolation, tmp_path):
    resuming.environment["NOTES"] = str(resuming.flag("notes"))
    resuming.notes_file = resuming.flag("notes")
    hold, options = resuming.flag("hold"), ("--set", f"isolation={isolation}")
    driver = resuming.start("run", "study.yaml", *options)
    wait_for(lambda: [8, 2] in resuming.notes())
    driver.kill()
    wait_for(lambda: not resuming.processes())
    hold.unlink()
    resuming.notes(clear=True)
    resuming.run(*options)
    assert resuming.scores() == [8, 4, 2]
    assert [epoch for quality, epoch in resuming.notes() if quality == 8] == [2, 3]
    assert not (resuming.folder / "checkpoints").exists()
    kept = [tree_of(resuming.store.files(row["run_id"])) for row in resuming.table()]
    assert [list(files) for files in kept] == [["checkpoints/last.ckpt"]] * 3


def test_a_checkpoint_left_by_hand_stops_the_study_and_stays(resuming):
    left = resuming.write("checkpoints/last.ckpt", '{"epoch": 1, "w": 100}')
    output = resuming.run(code=1)
    assert "reads checkpoints/last.ckpt and then changes it" in output and "move it away" in output
    assert "done" not in {row["status"] for row in resuming.table()}
    assert left.read_text() == '{"epoch": 1, "w": 100}'


def test_a_torn_checkpoint_of_its_own_costs_a_run_only_a_fresh_start(resuming):
    script = RESUMING.replace(
        "    note(", "    flag('tear') and exit((folder / 'last.ckpt').write_text('{'))\n    note("
    )
    resuming.write("train.py", NOTING + script)
    tear = resuming.flag("tear")
    work_through(resuming)
    tear.unlink()
    records = resuming.store.records_of(work_through(resuming)).values()
    assert [record.metrics["score"] for record in records] == [8, 4, 2]


def test_a_checkpoint_at_an_absolute_path_never_gives_another_runs_score(
    resuming, monkeypatch, tmp_path
):
    monkeypatch.setenv("CHECKPOINTS", str(tmp_path / "scratch"))
    first, second = resuming.store.records_of(work_through(resuming)).values()
    assert first.metrics["score"] == 8
    assert "last.ckpt, which another run of this study wrote" in second.error


SAVING = """
    import numpy as np, pyarrow as pa, pyarrow.parquet as pq, safetensors.numpy as st

    def train(config, trial):
        places = ["best", str(Path(__file__).with_name("own")), "../above", config["absolute"]]
        for place in places:
            st.save_file({"w": np.array([config["x"]])}, f"{place}.safetensors")
            pq.write_table(pa.table({"w": [config["x"]]}), f"{place}.parquet")
        time.sleep(0.3)
        found = [st.load_file(f"{place}.safetensors")["w"][0] for place in places]
        found += [pq.read_table(f"{place}.parquet")["w"][0].as_py() for place in places]
        return {"score": sum(found) / len(found)}
"""


@pytest.mark.real_ray
def test_runs_that_save_to_fixed_paths_in_native_code_each_reload_their_own(project, tmp_path):
    project.trainer(SAVING)
    project.study(f"config: {{absolute: {tmp_path}/common}}\ngrid: {{x: [1, 2, 3, 4, 5, 6]}}")
    users = [project.write(name, "mine") for name in ("best.parquet", "../common.parquet")]
    project.run()
    assert project.scores() == [1, 2, 3, 4, 5, 6]
    assert [path.read_text() for path in users] == ["mine"] * 2
    kept = tree_of(project.store.files(project.table()[0]["run_id"]))
    assert {"best.parquet", "own.safetensors", f"outside{tmp_path}/above.parquet"} <= kept.keys()


def test_global_state_is_each_runs_own_and_a_dataloader_may_have_workers(project):
    project.write(
        "train.py",
        """
        import torch
        import logging, multiprocessing, os
        log = open("import.log", "w")

        def train(config, trial):
            logging.basicConfig(filename=trial.dir / "train.log", level=logging.INFO)
            logging.info("x is %s", config["x"])
            log.write("never closed")
            was, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
            collate = lambda rows: sum(rows)
            if config["x"] % 2:
                multiprocessing.set_start_method("spawn" if config["x"] == 1 else "fork")
                collate = sum
            loader = torch.utils.data.DataLoader(range(8), 4, num_workers=2, collate_fn=collate)
            return {"score": was * config["x"] * sum(loader)}
        """,
    )
    project.study("grid: {x: [1, 2, 3, 4]}")
    project.write("import.log", "mine")
    project.run()
    assert project.scores() == [28, 56, 84, 112]
    for row in project.table():
        files = tree_of(project.store.files(row["run_id"]))
        assert files == {
            "train.log": f"INFO:root:x is {row['x']}\n".encode(),
            "import.log": b"never closed",
        }
    assert (project.folder / "import.log").read_text() == "mine"


@pytest.mark.cold
def test_a_variable_that_is_set_before_a_librarys_import_reaches_it_in_every_run(project):
    project.trainer("""
        os.environ["SKLEARN_WORKING_MEMORY"] = "77"
        import sklearn

        def train(config, trial):
            return {"score": sklearn.get_config()["working_memory"]}
    """)
    project.study("seeds: 2")
    records = project.store.records_of(work_through(project)).values()
    assert [record.metrics["score"] for record in records] == [77, 77]


LINGERING = """
    setsid nohup sleep 300 &
    (sleep 300 &)
    echo '["started"]' >> "$NOTES"
    [ "$1" = exits ] || python -c 'import time; time.sleep(300)'
    echo '{"score": 1}' > >(sleep 0.2; cat)
"""


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_what_a_run_started_ends_with_it_at_its_exit_or_its_timeout(project, isolation):
    project.write("run.sh", LINGERING)
    study = (
        f"command: [bash, run.sh, '{{how}}']\ngrid: {{how: [exits, hangs]}}\nisolation: {isolation}"
    )
    project.study(f"{study}\ntimeout: 2s", METRIC)
    project.run(code=1)
    exits, hangs = project.table()
    assert exits["status"] == "done" and "timeout of 2 s" in hangs["error"]
    assert not [process for process in project.processes() if "ray" not in process.name()]


@pytest.mark.parametrize(
    ("number", "isolation"),
    [(signal.SIGHUP, "trace"), (signal.SIGTERM, "copy"), (signal.SIGKILL, "copy")],
)
def test_what_a_run_started_ends_when_the_study_is_stopped(project, number, isolation):
    project.write("run.sh", LINGERING)
    project.study(f"command: [bash, run.sh, hangs]\nisolation: {isolation}", METRIC)
    # The tests themselves may run under nohup.
    driver = project.start("run", "study.yaml", before=["env", "--default-signal=HUP"])
    wait_for(project.notes)
    (os.kill if number == signal.SIGKILL else os.killpg)(driver.pid, number)
    finish(driver, -9 if number == signal.SIGKILL else 130)
    wait_for(lambda: not project.processes(), seconds=60)
    assert project.counts("status")["todo"] == 1


DOWNLOADING = """
    def train(config, trial):
        for folder, content in (("data", "rows"), ("cache", str(config["x"] > 2))):
            if not os.path.isdir(folder):
                note(folder)
                os.mkdir(folder)
                Path(folder, "file").write_text(content * 1000)
        return {"score": len(Path("data/file").read_text()) + len(Path("cache/file").read_text())}
"""


def test_a_download_is_handed_on_once_every_value_has_made_it_alike(project):
    project.trainer(DOWNLOADING)
    project.study("grid: {x: [1, 2, 3], y: [1, 2, 3]}\nseeds: 2")
    plan = work_through(project)
    scores = [record.metrics["score"] for record in project.store.records_of(plan).values()]
    assert scores == [9000] * 12 + [8000] * 6
    assert (project.notes().count(["data"]), project.notes().count(["cache"])) == (3, 18)
    assert (
        len({path.stat().st_ino for path in project.store.root.glob("runs/*/files/data/file")}) == 1
    )


def test_jobs_that_wait_in_a_queue_are_given_a_download_too(project):
    project.trainer(DOWNLOADING)
    project.study("grid: {x: [1, 2], y: [1, 2]}\nseeds: 2")
    project.run("--set", f"resources.cpus={this_machine().cpus}")
    assert project.scores() == [9000] * 8
    assert project.notes().count(["data"]) == 2  # which between them have every value


PREPARING = """
    import hashlib

    def train(config, trial):
        data, cache = Path(config["data"]).resolve(), Path(os.environ["XDG_CACHE_HOME"], "datasets")
        key = hashlib.sha256(f"{data} {data.stat().st_mtime}".encode()).hexdigest()
        for entry in (f"csv/default-{key[:16]}/0.0.0/{key}", "nyu___glue/cola/1/" + "a" * 40):
            if not (cache / entry).exists():
                (partial := cache / f"{entry}.incomplete").mkdir(parents=True)
                (cache / f"{entry}_builder.lock").touch()
                (partial / "train.arrow").write_text("rows")
                partial.rename(cache / entry)
        return {"score": 1}
"""
"""It makes the calls that Hugging Face's datasets makes."""


@pytest.mark.parametrize("is_absolute", [False, True])
def test_the_datasets_cache_keeps_only_what_a_later_run_can_find(project, is_absolute):
    project.trainer(PREPARING)
    data = project.write("train.csv", "1")
    project.study(f"config: {{data: {data if is_absolute else data.name}}}\nseeds: 2")
    project.run("--set", f"resources.cpus={this_machine().cpus}")
    cache = tree_of(project.folder.with_name("cache") / "datasets")
    builders = Counter(name.partition("/")[0] for name in cache)
    assert (builders["csv"], builders["nyu___glue"]) == (2 * is_absolute, 2)


def test_a_shared_folder_is_written_in_place_and_counts_while_it_is_there(project):
    project.trainer(DOWNLOADING)
    project.study("config: {x: 1}\nseeds: 3\nshared: [data/]")
    work_through(project)
    assert project.notes().count(["data"]) == 1 and project.reasons() == {}
    project.write("data/file", "corrected")
    assert project.reasons() == {"data changed: data/file": 3}
    (project.folder / "data/file").unlink()
    assert project.reasons() == {}

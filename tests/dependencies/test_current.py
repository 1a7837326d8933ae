"""A result is reused while all that its run read is unchanged, and only then."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.project import NOTING
from tests.without_ray import scheduler_of, work_on, work_through

METRIC = "metric: {name: score, mode: max}\n"


def test_a_script_behind_a_shell_wrapper_is_trained_again_after_an_edit(project):
    project.write("run.sh", '#!/bin/bash\ncd "$(dirname "$0")"\npython train.py "$@"').chmod(0o755)
    script = """
        import json, os, sys
        print(json.dumps({"score": %s * float(sys.argv[1]) * int(os.getenv("EPOCHS", 1))}))
    """
    project.write("train.py", script % 1)
    project.study("command: [./run.sh, '{lr}']\ngrid: {lr: [1, 2]}", METRIC)
    work_through(project)
    project.write("train.py", script % 10)
    assert project.reasons() == {"code changed: train.py": 2}
    project.environment["EPOCHS"] = "3"
    assert "2 code and environment changed: $EPOCHS, train.py" in project.run()
    assert project.scores() == [30, 60]

    project.write("train.py", script % 1)
    del project.environment["EPOCHS"]
    assert "2 done, 0 to do" in project.run()
    assert project.scores() == [1, 2]


def test_a_class_that_a_config_names_is_code_and_a_new_variant_meets_a_new_baseline(project):
    project.trainer("""
        import importlib, yaml

        def train(config, trial):
            module, name = yaml.safe_load(open("conf/model.yaml"))["_target_"].rsplit(".", 1)
            return {"score": getattr(importlib.import_module(module), name).gain + trial.seed}
    """)
    project.write("conf/model.yaml", "_target_: src.net.Net")
    project.write("src/net.py", "class Net: gain = 1")
    project.study("variants: {full: {}}\nconfig: {model_dir: models}\nseeds: 2")
    project.write("models/old.pt", "1")
    work_through(project)
    for unread in ("models/old.pt", "models/new.pt", "plots.py", "src/other.py"):
        project.write(unread, "2")
    assert project.reasons() == {}
    project.write("src/net.py", "class Net: gain = 9")
    project.run("--set", "variants.same={unused: 1}")
    assert project.scores() == [9, 10, 9, 10]


READS = {
    "train.csv": "pandas.read_csv('train.csv', header=None).to_numpy().sum()",
    "native.csv": "pyarrow.csv.read_csv('native.csv').column_names[0]",
    "default.txt": "parser.parse_args([]).config.read_text()",
    "conf/inner.txt": "Path('conf', Path('conf/outer.txt').read_text()).read_text()",
    "downloads/rows.txt": "downloaded('downloads/rows.txt')",
    "../above.txt": "subprocess.check_output(['cat', '../above.txt'])",
    "linked/real.txt": "open('link.txt').read()",
}


def test_data_counts_however_it_is_read(project):
    branches = "".join(f"\n            {name!r}: lambda: {read}," for name, read in READS.items())
    project.trainer(f"""
        import argparse, subprocess
        parser = argparse.ArgumentParser()
        parser.add_argument("--config", type=Path, default="default.txt")

        def downloaded(name):
            if not os.path.exists(name):
                os.makedirs("downloads", exist_ok=True)
                Path(name).write_text("1")
            return Path(name).read_text()

        def train(config, trial):
            import pandas, pyarrow.csv
            return {{"score": float({{{branches}}}[config["file"]]())}}
    """)
    project.study(f"grid: {{file: {json.dumps([*READS])}}}")
    for name in READS.keys() - {"downloads/rows.txt"}:
        project.write(name, "1\n")
    project.write("conf/outer.txt", "inner.txt")
    (project.folder / "link.txt").symlink_to("linked/real.txt")
    work_through(project)
    assert project.reasons() == {}
    for name in READS:
        project.write(name, "2\n")
    named = {reason.removeprefix("data changed: ") for reason in project.reasons()}
    assert named == READS.keys() - {"downloads/rows.txt"} | {"downloads"}
    project.run()
    assert project.scores() == [2] * len(READS)

    project.write("linked/other.txt", "3")
    (project.folder / "link.txt").unlink()
    (project.folder / "link.txt").symlink_to("linked/other.txt")
    assert project.reasons() == {"data changed: link.txt": 1}


def test_a_files_size_or_time_counts_as_its_content_and_its_existence_does_not(project):
    """Hugging Face's datasets finds its cache by the time of a CSV file, as make does a build."""
    project.trainer("""
        import subprocess

        def train(config, trial):
            assert all(path.is_file() for path in Path("data").iterdir())
            os.path.getsize("data/sized"), Path("data/timed").stat().st_mtime_ns
            subprocess.run(["stat", "data/native"], check=True)
            if os.path.getsize("output.csv"):
                Path("output.csv").write_text("new")
            return {"score": 1}
    """)
    project.study("")
    names = ["data/native", "data/sized", "data/timed", "data/unread"]
    for name in (*names, "output.csv"):
        project.write(name, "1")
    work_through(project)
    assert project.reasons() == {}
    for name in names:
        project.write(name, "2")
    assert project.reasons() == {f"data changed: {', '.join(names[:3])}": 1}


@pytest.mark.parametrize(
    ("name", "then", "now", "counts"),
    [
        ("a.yaml", "lr: 1e-4\nb: [1, 2]", "# tuned\nlr:  1e-4  # low\n\nb: [1,2]\n", False),
        ("a.toml", "lr = 1", "# tuned\nlr=1", False),
        ("a.toml", "lr = 1", "lr = 1.0", True),
        ("a.yaml", "lr: 1", "lr: '1'", True),
        ("a.yaml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2", True),
        ("a.yaml", "a: |\n  # one", "a: |\n  # two", True),
        ("a.yaml", "lr: 1", "# @package _global_\nlr: 1", True),
        ("a.yaml", "'torn # one", "'torn # two", True),
    ],
)
def test_a_configs_comments_count_only_where_they_have_an_effect(project, name, then, now, counts):
    project.trainer(f"def train(config, trial): return {{'score': len(open({name!r}).read(1))}}")
    project.study("")
    project.write(name, then)
    first = work_through(project).run_ids
    project.write(name, now)
    assert (project.run_ids() != first) == counts


def test_results_may_move_although_a_run_resolved_the_path_of_its_folder(project):
    project.trainer("def train(config, trial): return {'score': Path.cwd().resolve().is_dir()}")
    project.study("")
    work_through(project)
    project.store.root.rename(project.folder.with_name("moved"))
    assert project.counts("plan", "--results", "../moved")["done"] == 1


def install(folder, version):
    shutil.rmtree(folder, ignore_errors=True)
    (info := folder / f"library-{version}.dist-info").mkdir(parents=True)
    (info / "RECORD").write_text("library.py,,\n")
    (folder / "library.py").write_text(f"VERSION = {version!r}")


@pytest.mark.parametrize(
    "program", ["trainer: train.py:train", "command: [python, train.py, '{x}']"]
)
def test_an_editable_package_is_code_and_an_installed_one_is_recorded(
    project, monkeypatch, program
):
    outside = project.folder.parent
    for version in ("one", "two"):
        project.write(f"../{version}/editable.py", f"GAIN = {len(version) * (version == 'two')}")
    install(outside / "installed", "1.0")
    project.trainer("""
        import editable, library
        def train(config=None, trial=None): return {"score": editable.GAIN}
        print(json.dumps(train()))
    """)
    project.study(f"{program}\ngrid: {{x: [1]}}", METRIC)

    def use(checkout):
        project.environment["PYTHONPATH"] = path = f"{outside / checkout}:{outside / 'installed'}"
        monkeypatch.setenv("PYTHONPATH", path)

    use("one")
    work_through(project)
    use("two")
    assert project.reasons() == {"environment changed: $PYTHONPATH": 1}
    use("one")
    project.write("../one/editable.py", "GAIN = 7")
    assert project.reasons() == {f"code changed: {outside}/one/editable.py": 1}
    work_through(project)
    install(outside / "installed", "2.0")
    assert project.reasons() == {}
    work_through(project, "grid.x=[1, 2]")
    assert "Mixes versions: library 1.0 and 2.0." in project.sweeper("report", "study.yaml")
    assert project.scores() == [7, 7]


@pytest.mark.real_ray
def test_torch_may_lie_on_the_pythonpath(project):
    """As under an HPC module. Its files are no code of the project's."""
    (modules := project.folder.parent / "modules").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).glob("torch*"):
        (modules / entry.name).symlink_to(entry)
    project.environment["PYTHONPATH"] = str(modules)
    project.write(
        "train.py", "import torch\ndef train(c, t): return {'score': torch.ones(3).sum()}"
    )
    project.study("")
    project.run()
    (record,) = project.records()
    assert list(project.store.manifest(record.manifest).files) == ["{trainer}/train.py"]
    assert record.metrics["score"] == 3 and "torch" in record.environment.packages


def test_a_package_may_be_found_through_a_pth_file(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / "env"])
    install(modules := project.folder.parent / "modules", "1.0")
    (next(project.folder.glob("env/lib/*/site-packages")) / "hpc.pth").write_text(str(modules))
    project.write("train.py", """import library; print('{"score": 1}')""")
    project.study("command: [env/bin/python, train.py]", METRIC)
    (record,) = project.store.records_of(work_through(project)).values()
    assert record.environment.packages["library"] == "1.0"
    install(modules, "2.0")
    assert project.reasons() == {}


OTHER_PYTHONS = sorted(Path.home().glob(".pyenv/versions/3.1[05].*/bin/python3"))


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS], ids=str)
def test_a_script_may_have_a_python_and_an_environment_of_its_own(project, python):
    subprocess.run([python, "-m", "venv", "--without-pip", project.folder / "env"], check=True)
    install(next(project.folder.glob("env/lib/*/site-packages")), "1.0")
    project.write("train.py", NOTING + "import library, helper; print(json.dumps({'score': 1}))")
    project.write("helper.py", "")
    project.study("command: [env/bin/python, train.py]", METRIC)
    (record,) = project.store.records_of(work_through(project)).values()
    version = subprocess.check_output([python, "-V"], text=True).split()[1]
    assert record.environment.packages.items() >= {"library": "1.0", "python": version}.items()
    project.write("unrelated.py", "")
    project.write("helper.py", "# a comment")
    assert project.reasons() == {}
    project.write("helper.py", "x = 1")
    assert project.reasons() == {"code changed: helper.py": 1}


def test_a_project_that_moves_keeps_its_runs_and_a_copy_follows_its_own_files(project, tmp_path):
    project.trainer("""
        def train(config, trial):
            return {"score": float((Path(__file__).parents[1] / "gain").read_text())}
    """)
    project.write("../gain", "1")
    project.study("")
    work_through(project)
    project.folder = shutil.copytree(project.folder, tmp_path / "elsewhere/copy")
    project.write("../gain", "1")
    assert project.reasons() == {}
    project.write("../gain", "2")
    assert list(project.reasons().values()) == [1]


def test_a_large_file_that_changes_during_a_study_stops_it_before_a_table_mixes_versions(project):
    project.trainer("""
        def train(config, trial):
            return {"score": open("big.bin", "rb").read(1)[0]}
    """)
    (big := project.folder / "big.bin").write_bytes(bytes(2_000_000))
    project.study("seeds: 3")
    with project.sweep() as sweep:
        work_on(scheduler := scheduler_of(sweep), stop_after=1)
        big.write_bytes(b"\1" * 2_000_000)
        work_on(scheduler)
        assert "big.bin changed while the study ran" in scheduler.stop_reason
        assert [r.metrics["score"] for r in project.store.records_of(sweep.save()).values()] == [0]
    assert project.reasons() == {"data changed: big.bin": 1, "new": 1}


def test_studies_of_one_name_in_two_folders_have_a_plan_and_a_report_each(project):
    for name, score in (("mnist", 1), ("cifar", 2)):
        project.write(f"{name}/train.py", f"def train(config, trial): return {{'score': {score}}}")
        project.write(f"{name}/study.yaml", f"trainer: train.py:train\n{METRIC}")
    for driver in [project.start("run", f"{name}/study.yaml") for name in ("mnist", "cifar")]:
        assert driver.wait() == 0
    for name, score in (("mnist", 1), ("cifar", 2)):
        folder = Path(project.sweeper("report", f"{name}/study.yaml").splitlines()[-1]).parent
        assert project.scores(folder) == [score]


def test_a_finished_search_with_a_pruner_and_a_failing_seed_has_the_same_winner_again(project):
    project.trainer("""
        import random

        def train(config, trial):
            if config["x"] > 0.8 and trial.seed == 1:
                raise RuntimeError("out of memory")
            for epoch in range(1, 10):
                trial.report(score=config["x"] * epoch / 9 + random.random() / 100)
    """)
    project.study("search: {space: {x: {low: 0.0, high: 1}}, trials: 16, pruner: asha}\nseeds: 2")
    first = work_through(project, workers=2, shuffle=1)
    project.run(code=1)
    again = next(project.store.plans())
    assert (again.cells, again.pruned) == (first.cells, first.pruned) and first.pruned

"""The real command line, on real Ray."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.project import REPOSITORY
from tests.without_ray import work_through


@pytest.mark.real_ray
def test_a_study_runs_only_what_is_new_and_every_command_reads_it(project):
    project.trainer()
    project.study("grid: {x: [1, 2], y: [a, b]}")
    (temporary := project.folder / "tmp").mkdir()
    project.environment["TMPDIR"] = str(temporary)
    output = project.run()
    assert list(temporary.iterdir()) == []
    assert sorted(project.notes(clear=True)) == [[1, 0], [1, 0], [2, 0], [2, 0]]
    assert "[4/4] done" in output and "results/study/heatmap.png" in output
    assert "\x1b" not in output and "read the setting 'y'" in " ".join(output.split())
    assert [(row["x"], row["score"]) for row in project.table()][::2] == [
        ("1", "1.0"),
        ("2", "4.0"),
    ]

    project.real_ray = False
    assert "4 done, 0 to do" in project.run() and project.notes() == []
    assert not (project.folder / "results/study/previous").exists()

    project.write("results/study/my notes.txt", "mine")
    project.run("--set", "grid.x=[3, 2]", "--set", "seeds=2")
    assert sorted(project.notes()) == [[2, 1], [2, 1], [3, 0], [3, 0], [3, 1], [3, 1]]
    assert {row["x"] for row in project.table()} == {"2", "3"}
    assert {row["x"] for row in project.table(report="results/study/previous")} == {"1", "2"}
    assert (project.folder / "results/study/my notes.txt").exists()

    resolved = json.loads(project.sweeper("plan", "results/study/study.yaml", "--json"))
    assert (resolved["total"], resolved["done"], resolved["todo"]) == (8, 8, 0)
    run_id = project.table()[-1]["run_id"]
    assert "seed: 1" in project.sweeper("show", run_id[:6])
    score = project.table()[-1]["score"]
    assert f"score: {score} (recorded: {score})" in project.sweeper("replay", run_id)

    project.write(f"results/runs/{project.run_ids()[0]}/files/model.pt", "unwanted")
    wanted = project.write(f"results/runs/{run_id}/files/model.pt", "wanted")
    project.study("grid: {x: [2], y: [a, b]}")
    assert "8 bytes of checkpoints and files" in project.sweeper("clean", "--yes")
    assert list(project.store.root.glob("runs/*/files/*")) == [wanted]
    assert len(project.records()) == 10

    # On a laptop with neither the trainer nor its data.
    (project.folder / "train.py").unlink()
    shutil.rmtree(project.folder / "results/study")
    assert project.counts("status")["done"] == 8
    project.sweeper("report", "study.yaml")
    assert len(project.table()) == 8
    project.sweeper("export", "study.yaml", "--to", "tensorboard")
    assert len(list(project.folder.glob("results/study/tensorboard/*/events*"))) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird: {}", "study.yaml:3: gird: unknown key; did you mean grid?"),
        ("resources: {gpus: 64}", "study.yaml:3: resources.gpus: a run asks for 1 CPU and 64 GPUs"),
        ("report: [line]", "study.yaml:3: report.0.line.x: is required"),
        ("resources: {cpus: 9999}", "a run asks for 9999 CPUs and"),
    ],
)
def test_bad_input_exits_2_and_starts_nothing(project, text, message):
    project.trainer()
    project.study(text)
    output = project.run(code=2)
    assert message in output and "Traceback" not in output
    assert not project.store.root.exists()


@pytest.mark.real_ray
def test_a_terminal_gets_a_live_display_with_the_time_left(project):
    project.trainer("""
        def train(config, trial):
            for _ in trial.steps(25):
                time.sleep(0.1)
                trial.report(score=1)
    """)
    project.study("grid: {x: ['[red]']}")
    project.environment |= {"TERM": "xterm", "TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1"}
    output = project.run()
    assert "0/1 runs  about" in output and "[1/1]" not in output
    assert "x = [red], seed 0" in output


def test_progress_names_a_run_as_the_report_does(project):
    project.trainer("""
        import sweeper
        train = sweeper.Trainer(train=lambda c, t: {"score": c["x"]}, labels={"x": "Rate"})
    """)
    project.study("""
        grid: {task: {A → B: {source: a, target: b}}}
        variants: {searched: {depth: 2}, fixed: {x: 3}}
        search: {space: {x: [0.25]}, trials: 1, confirm: {seeds: 0}}
    """)
    lines = [line.split("  ") for line in project.run().splitlines() if "] done" in line]
    assert sorted(line[2] for line in lines) == [
        "fixed, task = A → B, seed 0",
        "searched, task = A → B, Rate = 0.25, seed 0",
    ]


def test_status_groups_errors_that_differ_only_in_their_numbers(project):
    project.trainer("def train(config, trial): raise ValueError(f'bad {config[\"x\"]}')")
    project.study("grid: {x: [1, 2, size]}")
    ids = work_through(project).run_ids
    wanted = {"ValueError: bad 1": ids[:2], "ValueError: bad size": ids[2:]}
    assert project.counts("status")["failures"] == wanted


def test_what_cannot_be_trusted_or_reached_is_refused(project):
    project.trainer()
    project.study("config: {x: 1}")
    (run_id,) = work_through(project).run_ids
    assert "cannot join" in project.run("--address", "127.0.0.1:1", code=2)

    plan = project.store.root / "plans/study.json"
    plan.write_text(plan.read_text().replace("../study.yaml", "theirs/study.yaml"))
    assert "with --study" in project.sweeper("replay", run_id, code=2)

    (record,) = project.store.folder(run_id).glob("*.json")
    record.write_text(record.read_text().replace('"format":2', '"format":99'))
    assert "later release" in project.run(code=2)


def test_help_plan_and_report_import_no_more_than_they_need(project):
    project.trainer()
    project.study("config: {x: 1}")
    for command, unwanted in [
        ("--help", {"ray", "torch", "pandas", "pydantic"}),
        ("plan study.yaml", {"ray", "torch", "pandas"}),
        ("report study.yaml", {"ray", "torch", "trainers"}),
        ("report study.yaml", {"pandas", "scipy", "matplotlib"}),  # now it is up to date
    ]:
        before = [sys.executable, "-X", "importtime"]
        lines = project.sweeper(*command.split(), before=before).splitlines()
        imported = {line.rpartition("|")[2].strip() for line in lines}
        assert "sweeper.cli" in imported and not imported & unwanted


@pytest.mark.real_ray
def test_the_shell_is_offered_commands_and_options(project):
    for typed, offered in [("pl", "plan"), ("run study.yaml --pro", "--profile")]:
        words = {"COMP_WORDS": f"sweeper {typed}", "COMP_CWORD": str(len(typed.split()))}
        project.environment |= words | {"_SWEEPER_COMPLETE": "complete_bash"}
        assert project.sweeper().split() == [offered]


def test_a_search_in_the_python_api_then_another_study_in_the_same_process(project):
    project.trainer("""
        def train(config, trial):
            for step in range(1, 10):
                trial.report(score=config["x"] * step + trial.seed)
    """)
    project.study("search: {space: {x: {low: 0.0, high: 1}}, trials: 16, pruner: asha}")
    script = """
        import gc, sys, sweeper
        from sweeper.execution.scheduler import Scheduler

        def counting(scheduler, *arguments, finished=Scheduler.finished):
            sys.modules["sweeper.execution.ray.private_api"].ENDED_TRIALS_KEPT = 1
            on_tune = sys.modules["sweeper.execution.ray.tune"]
            if scheduler.progress.ended == 15:
                gc.collect()
                held.append(sum(type(each) is on_tune.Trial for each in gc.get_objects()))
            finished(scheduler, *arguments)

        Scheduler.finished, held = counting, []
        trials = sweeper.run("study.yaml", quiet=True).trials
        assert 0 < held[0] < 10, "the driver keeps the trials that have ended"
        assert set(trials.status) == {"done", "pruned"} and len(trials) == 16 + 9
        assert sweeper.load("study.yaml").trials.equals(trials)

        grid = {"trainer": "train.py:train", "metric": {"name": "score", "mode": "max"},
                "name": "grid", "grid": {"x": range(1, 3), "y": [0]}}
        results = sweeper.run(grid, set={"seeds": 2}, quiet=True)
        results.heatmap().savefig("mine.png")
        print(list(results.summary["mean"]))
    """
    command = [sys.executable, project.write("script.py", script)]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[9.5, 18.5]\n", "")


@pytest.mark.real_ray
def test_the_main_job_makes_its_heatmap(project):
    assert "lambda_grid.yaml" in project.sweeper("init", "lambda_grid")
    output = project.sweeper("run", "lambda_grid.yaml", "--set", "config.train.iterations=2")
    assert output.startswith("Profile: demo")
    assert "For another, add --profile paper or --profile cpu." in output
    rows = project.table("summary", "results/lambda_grid-demo")
    assert len({(row["method.lambda_fa"], row["method.lambda_h"]) for row in rows}) == 25
    assert all(0 < float(row["mean"]) < 100 for row in rows)
    assert (project.folder / "results/lambda_grid-demo/heatmap.pdf").stat().st_size > 1000


@pytest.mark.parametrize("example", sorted(p.name for p in REPOSITORY.glob("examples/*/")))
def test_an_example_runs_to_its_report(project, example):
    shutil.copytree(REPOSITORY / "examples" / example, project.folder, dirs_exist_ok=True)
    project.run("--set", "seeds=1")
    assert max(float(row["mean"]) for row in project.table("summary")) > 0.9

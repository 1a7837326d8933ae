"""From what a script reports to its result, through the command line."""

import json
import sys

import pytest

import sweeper
from tests.project import NOTING, finish, wait_for

METRIC = "metric: {name: score, mode: max}\n"


def script(project, text, study, head=METRIC):
    project.trainer("import sys\n" + "\n".join(line[8:] for line in text.split("\n")))
    project.study(f'command: [python, train.py, "{{x}}", "{{seed}}"]\n{study}', head)


def said(output):
    return " ".join(output.split())


def test_an_unreadable_number_is_named_and_no_earlier_value_takes_its_place(project):
    text = """
        print("ppl: 9", "loss: 1")
        print("ppl:", {"a": "1,820.5", "b": "tensor(95.2)", "c": "1.2k"}[sys.argv[1]])
    """
    study = "grid: {x: [a, b, c]}\npatterns: ['ppl: (?P<score>[\\d,.]+)', 'loss: (?P<loss>.)']"
    script(project, text, study)
    assert "score came as '1.2k'" in project.run(code=1)
    assert [row["score"] for row in project.table()] == ["1820.5", "95.2", ""]


def test_a_metric_that_is_not_found_gets_a_pattern_that_works_without_training(project):
    script(project, "        note(); print('Test set: Score = 91.5%')", "config: {x: 1}")
    pattern = project.run(code=1).split("    patterns: ")[1].splitlines()[0]
    project.run("--set", f"patterns={pattern}")
    assert project.scores() == [91.5] and len(project.notes()) == 1


def test_a_run_has_diverged_only_if_its_loss_stays_not_finite(project):
    project.trainer("""
        inf, nan = float("inf"), float("nan")
        LOSSES = {"overflow": [inf, inf, nan, 1], "late": [1, 1, inf], "nan": [1, nan]}
        LOSSES["stays"] = [nan] * 99

        def train(config, trial):
            for loss in LOSSES[config["x"]]:
                trial.report({"loss": loss, "best_val_loss": inf})
            trial.report(score=1)
            raise SystemExit(0)
    """)
    project.study("grid: {x: [overflow, late, nan, stays]}".replace("nan", "'nan'"))
    project.run()
    assert [row["status"] for row in project.table()] == ["done", "done", "diverged", "diverged"]
    assert project.store.record(project.table()[3]["run_id"]).reports == 20


EPOCHS = """
        note()
        curves = {"a": ([80, 95, 70], [78, 90, 99]), "b": ([60, 70, 75], [91, 92, 93])}
        val, test = curves[sys.argv[1]]
        for epoch in range(3):
            print(json.dumps({"val": val[epoch]}))
            print(json.dumps({"right": test[epoch] * 2, "total": 200}))
        print(json.dumps({"once": 1}))
"""


def test_the_result_is_taken_where_the_study_says_without_training_again(project):
    script(project, EPOCHS, "grid: {x: [a, b]}\nderived: {score: 100 * right / total}")
    assert "a run's last value" in said(project.run()) and project.scores() == [99, 93]
    output = project.sweeper("report", "study.yaml", "--set=metric.at={name: val, mode: max}")
    assert "at its highest val" in said(output) and project.scores() == [90, 93]
    output = project.run("--set=metric={name: val, at: best}")
    assert "optimistic" in output and [row["val"] for row in project.table()] == ["95.0", "75.0"]
    project.run("--set=metric={name: once, at: {name: val, mode: max}}")
    assert [row["once"] for row in project.table()] == ["", "1.0"]
    assert len(project.notes()) == 2


WRITES = """
        note()
        os.makedirs("logs", exist_ok=True)
        with open("logs/metrics.csv", "a") as file:
            file.write("" if file.tell() else "epoch,loss,score\\n")
            for epoch in (1, 2):
                file.write(f"{epoch},0.5,\\n{epoch},,{int(sys.argv[1]) * epoch}\\n")
"""


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_metrics_come_from_the_runs_own_rows_of_a_file(project, isolation):
    project.notes_file = project.flag("notes")
    project.environment["NOTES"] = str(project.notes_file)
    project.write("logs/metrics.csv", "epoch,loss,score\n9,9,999\n")
    project.write("logs/old.csv", "epoch,score\n9,999\n")
    script(project, WRITES, f"grid: {{x: [1, 2]}}\nisolation: {isolation}\nuntracked: [logs]")
    assert "It wrote logs/metrics.csv" in project.run(code=1)
    options = ("--set=metrics_from=logs/*.csv", "--set=step=epoch", "--set=metric.at=best")
    project.run(*options, "--set=grid.x=[1, 2, 3]")
    assert project.scores() == [2, 4, 6] and len(project.notes()) == 3
    curves = sweeper.load(project.folder / "study.yaml", results=project.store.root).curves
    assert curves[["epoch", "loss", "score"]].to_numpy()[-2:].tolist() == [[1, 0.5, 3], [2, 0.5, 6]]


def test_a_script_is_pruned_by_its_file_while_it_runs(project):
    text = """
        with open("m.jsonl", "w", buffering=1) as file:
            for epoch in range(1, 10):
                print(json.dumps({"epoch": epoch, "score": float(sys.argv[1])}), file=file)
                time.sleep(60 * (epoch == 5 and sys.argv[1] == "0"))
    """
    search = (
        "{space: {x: [0, 1, 2, 3]}, trials: 4, pruner: median, parallel: 1, confirm: {seeds: 0}"
    )
    start = ", start: [{x: 1}, {x: 2}, {x: 3}]}"
    script(project, text, f"metrics_from: [m.jsonl]\nstep: epoch\nsearch: {search}{start}")
    project.run()
    assert [row["status"] for row in project.table()] == ["done"] * 3 + ["pruned"]
    assert max(record.seconds for record in project.records()) < 50


@pytest.mark.parametrize("step", ["", "step: epoch"])
def test_a_run_that_reports_more_often_is_not_pruned_for_it(project, step):
    project.trainer("""
        def train(config, trial):
            reports, final = 576 // config["batch"], 0.9 - config["batch"] / 640 - config["lr"] / 99
            for at in range(1, reports + 1):
                trial.report(epoch=at / reports, score=final * (at / reports) ** 0.5)
    """)
    space = "{batch: [8, 32, 64], lr: {low: 0.0, high: 1}}"
    rest = "trials: 16, pruner: asha, parallel: 1, confirm: {seeds: 0}, start: [{batch: 64}]"
    project.study(f"search: {{space: {space}, {rest}}}\n{step}")
    output = project.run()
    assert project.counts("best")["config"]["batch"] == 8
    assert ("pruned" in {row["status"] for row in project.table()}) == bool(step)
    assert ("Name the metric that measures progress" in said(output)) != bool(step)


def test_a_run_that_a_pipeline_hides_the_death_of_gets_no_verdict(project):
    project.write(
        "train.py",
        """
        import sys
        how, epochs, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
        for epoch in range(epochs):
            assert not (how == "dies" and epoch == 3)
            print('{"score": %f}' % (epoch + seed ** len(how) / 9))
        """,
    )
    study = """
        command: [sh, -c, 'python train.py {how} {epochs} {seed} | tee log']
        config: {how: lives, epochs: 10}
        variants: {full: {}, dies: {how: dies}, brief: {epochs: 2, how: ok}}
        seeds: 3
    """
    project.study(study, METRIC)
    assert "3 runs stopped far short" in said(project.run())
    assert [row["verdict"] for row in project.table("ablation")] == ["incomplete", "worse"]
    project.sweeper("report", "study.yaml", "--set=early_stopping=true")
    assert [row["verdict"] for row in project.table("ablation")] == ["worse", "worse"]


def test_under_torchrun_rank_0_reports_and_a_failure_shows_the_real_error(project):
    text = """
import sys
rank = int(os.environ["RANK"])
if rank and sys.argv[1] == "fails":
    import atexit
    atexit.register(print, "more\\n" * 500)
    raise ValueError("rank 1 has no data")
for _ in range(200):
    print(json.dumps({"score": rank + 1}))
"""
    project.write("train.py", NOTING + text)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [*launcher, "train.py", "{x}"]
    project.study(f"command: {json.dumps(command)}\ngrid: {{x: [works, fails]}}", METRIC)
    project.run(code=1)
    works, fails = (project.store.record(row["run_id"]) for row in project.table())
    assert works.curve == [{"score": 1}] * 200
    assert fails.error == "CommandFailed: exit code 1: ValueError: rank 1 has no data"


SAVES = """
    def train(config, trial):
        note(config["x"])
        with open("model.pt", "wb") as file:
            file.truncate(11_000_000)
        Path("small.txt").write_text("kept")
        return {"score": config["x"] + flag("better")}
"""


def test_best_names_the_winner_and_keep_best_spares_what_another_study_has(project):
    project.trainer(SAVES)
    other = project.study("config: {x: 1}").rename(project.folder / "other.yaml")
    project.sweeper("run", other)
    project.study("grid: {x: [1, 2, 3, 4]}\nkeep_best: 1")
    assert "keep_best removed 2 files (22.0 MB)" in project.run()
    folders = [project.store.files(row["run_id"]) for row in project.table()]
    assert [(folder / "model.pt").exists() for folder in folders] == [True, False, False, True]
    assert all((folder / "small.txt").exists() for folder in folders)

    best = project.counts("best")
    assert (best["config"], best["mean"], best["run_ids"]) == (
        {"x": 4},
        4,
        [folders[3].parent.name],
    )
    assert best["files"] == [str(folders[3] / name) for name in ("model.pt", "small.txt")]
    assert sweeper.load(project.folder / "study.yaml", results=project.store.root).best == best
    assert "cell: x = 4" in project.sweeper("best", "study.yaml")


def test_rerun_trains_again_and_its_results_stand(project):
    project.trainer(SAVES.replace("11_000_000", "1"))
    project.study("grid: {x: [1, 2]}")
    project.run()
    project.flag("better")
    assert "2 to train again" in project.run("--rerun")
    project.run()
    assert project.scores() == [2, 3] and len(project.notes()) == len(project.records()) == 4


def test_status_show_report_and_tensorboard_follow_a_running_study(project):
    from sweeper.program.metric_files import FileReader

    project.trainer("""
        def train(config, trial):
            time.sleep(1.1)
            for epoch in (1, 2, 3):
                trial.report(epoch=epoch, score=epoch / 4)
                if epoch == 2:
                    note("waits")
                while epoch == 2 and not flag("go"):
                    time.sleep(0.1)
    """)
    project.study("")
    driver = project.start("run", "study.yaml")
    wait_for(project.notes)
    assert "epoch=2  score=0.5" in project.sweeper("status", "study.yaml")
    (run_id,) = project.counts("status")["running"]
    assert "running after" in project.sweeper("show", run_id)
    assert "1 running" in project.sweeper("report", "study.yaml")
    results = sweeper.load(project.folder / "study.yaml", results=project.store.root)
    assert results.curves.score.tolist() == [0.25, 0.5] and results.best is None
    assert results.figures()["curves"].axes[0].lines[0].get_ydata().tolist() == [0.25, 0.5]

    def exported():
        reader = FileReader(
            ["*/events*"], [project.store.root / "study/tensorboard"], lambda _: b""
        )
        return [row["score"] for row in reader.read(is_final=True)]

    follower = project.start("export", "study.yaml", "--to", "tensorboard", "--follow")
    wait_for(lambda: exported() == [0.25, 0.5])
    project.flag("go")
    finish(driver, 0)
    wait_for(lambda: exported() == [0.25, 0.5, 0.75])
    follower.kill()
    assert project.scores() == [0.75]


def test_a_run_that_peaks_early_has_not_stopped_early(project):
    project.trainer("""
        def train(config, trial):
            for epoch in range(1, 21):
                trial.report(epoch=epoch, score=config["x"] - abs(epoch - 20 // config["x"]))
    """)
    project.study("grid: {x: [1, 10]}")
    project.run("--set=metric.at=best")
    rows = [(row["best"], row["note"]) for row in project.table("summary")]
    assert rows == [("False", ""), ("True", "")]

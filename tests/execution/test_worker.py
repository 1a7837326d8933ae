"""What a trainer can count on inside a run."""

import json

import pytest

from sweeper.execution.worker import Worker
from tests.without_ray import agenda_of, work_through

RESUMABLE = """
    import random, numpy as np, torch

    def train(config, trial):
        model = torch.nn.Linear(3, 1)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        for step in trial.steps(config["steps"], model, optimizer, stages={"warm-up": 3}):
            note(step)
            if step == 4 and os.path.exists("break"):
                raise OSError("a passing fault")
            aim = random.random() + np.random.rand() + (config["late"] if step >= 3 else 0)
            loss = (model(torch.randn(5, 3)) - aim).square().mean()
            optimizer.zero_grad(); loss.backward(); optimizer.step()
            trial.report(score=loss.item())
"""
STAGED = """
    import sweeper
    stages = {"warm-up": {"late", "steps"}, sweeper.LENGTH: {"steps"}}
    trainer = sweeper.Trainer(train=train, stages=lambda config: stages)
"""
OFTEN = "config: {steps: 6, late: 0}\ncheckpoints: {every: 1e-9}"


def curves(project, plan):
    return [record.curve for record in project.store.records_of(plan).values()]


def steps(project):
    return [step for (step,) in project.notes(clear=True)]


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setattr("sweeper.execution.checkpoints.MAX_SHARE_OF_TIME", float("inf"))


@pytest.mark.parametrize(
    ("damage", "first"),
    [
        (lambda whole: whole, 4),
        (lambda whole: whole[:900], 0),
        (lambda whole: whole[:-3000] + bytes([whole[-3000] ^ 1]) + whole[-2999:], 0),
    ],
)
def test_a_run_goes_on_from_its_checkpoint_unless_that_is_damaged(
    project, every_step, damage, first
):
    project.trainer(RESUMABLE)
    project.study(OFTEN)
    unbroken = curves(project, work_through(project, "config.unused=1"))
    project.write("break", "")
    (run_id,) = work_through(project).run_ids
    (project.folder / "break").unlink()
    checkpoint = project.store.folder(run_id) / "checkpoint.pt"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    project.notes(clear=True)
    assert curves(project, work_through(project)) == unbroken
    assert steps(project) == list(range(first, 6)) and not checkpoint.exists()
    assert ("cannot be read" in project.store.log_tail(run_id, 99)) == (first == 0)


def test_a_checkpoint_cannot_run_code(project, every_step):
    import torch

    class Touch:
        def __reduce__(self):
            return open, (str(project.folder / "touched"), "w")

    project.trainer(RESUMABLE)
    project.study(OFTEN)
    (folder := project.store.folder(project.run_ids()[0])).mkdir(parents=True)
    torch.save({"format": 1, "parts": Touch()}, folder / "checkpoint.pt")
    work_through(project)
    assert steps(project) == list(range(6)) and not (project.folder / "touched").exists()


def test_a_shared_stage_is_trained_once_and_changes_no_number(project):
    project.trainer(RESUMABLE + STAGED)
    project.study("config: {steps: 6}\ngrid: {late: [0, 1, 2]}\nseeds: 2")
    staged = "trainer=train.py:trainer"
    apart = curves(project, work_through(project, staged, "checkpoints.share=false", "config.a=1"))
    assert len(steps(project)) == 6 * 6
    assert curves(project, work_through(project, staged)) == apart
    assert len(steps(project)) == 2 * 3 + 6 * 3
    assert len({json.dumps(curve) for curve in apart}) == 6


def test_a_run_that_ends_before_a_shared_stage_does_not_take_it(project):
    project.trainer(RESUMABLE + STAGED)
    project.study("config: {late: 0}\ngrid: {steps: [6, 2]}")
    plan = work_through(project, "trainer=train.py:trainer")
    assert [len(curve) for curve in curves(project, plan)] == [6, 2]


def test_a_longer_run_goes_on_from_a_kept_shorter_one(project):
    project.trainer(RESUMABLE + STAGED)
    project.study("config: {steps: 9, late: 1}")
    staged = "trainer=train.py:trainer"
    unbroken = curves(project, work_through(project))
    work_through(project, staged, "config.steps=5", "checkpoints.keep=true")
    project.notes(clear=True)
    assert curves(project, work_through(project, staged)) == unbroken
    assert steps(project) == [5, 6, 7, 8]


def test_runs_that_a_trainer_can_fuse_train_together_and_one_diverges_alone(project):
    project.trainer("""
        import contextlib, sweeper
        from sweeper.trial import RunEnded

        def together(configs, trials):
            note([[config["width"], config["lr"]] for config in configs])
            for config, trial in zip(configs, trials):
                with contextlib.suppress(RunEnded):
                    trial.report(score=config["lr"], loss=float("inf") if config["lr"] == 2 else 0)

        fusing = sweeper.Fusing(varying=frozenset({"lr"}), limit=lambda *_: 2, train=together)
        train = sweeper.Trainer(train=lambda c, t: together([c], [t]), fusing=fusing)
    """)
    project.study("grid: {lr: [1, 2, 3], width: [8, 9]}\nresources: {fuse: 2}")
    records = project.store.records_of(work_through(project)).values()
    groups = [[[8, 1], [8, 2]], [[9, 1], [9, 2]], [[8, 3]], [[9, 3]]]
    assert [group for (group,) in project.notes()] == groups
    assert [r.status for r in records] == ["done"] * 2 + ["diverged"] * 2 + ["done"] * 2


def test_nothing_leaks_from_one_run_into_the_next(project):
    project.trainer("""
        import numpy as np, torch
        generator, calls = np.random.default_rng(0), []

        def train(config, trial):
            calls.append(config["x"])
            score = generator.random() + torch.rand(()).item() + len(calls)
            score += "LEAK" in os.environ
            os.environ["LEAK"] = "1"
            torch.set_default_dtype(torch.float32 if config["x"] == 3 else torch.float64)
            return {"score": score}
    """)
    project.study("grid: {x: [1, 2, 3]}")
    first, *others = curves(project, work_through(project))
    assert others == [first, first]


def test_a_projects_own_trainers_folder_and_files_are_found_as_by_hand(project):
    project.write("code/trainers/loop.py", "def score(): return 100")
    project.write("code/beside.txt", "20")
    project.write("data/train.csv", "3")
    project.write(
        "code/main.py",
        """
        import copy, json, pickle, yaml
        from pathlib import Path
        from trainers.loop import score

        def train(config, trial):
            assert yaml.safe_load(yaml.safe_dump(config)) == json.loads(json.dumps(config))
            assert type(pickle.loads(pickle.dumps(config))) is type(copy.deepcopy(config)) is dict
            beside = Path(__file__).with_name("beside.txt").read_text()
            return {"score": score() + int(beside) + int(open(config["data"]["file"]).read())}
        """,
    )
    project.study("config: {data.file: data/train.csv}")
    plan = work_through(project, "trainer=code/main.py:train")
    assert curves(project, plan) == [[{"score": 123}]]


def test_a_seed_holds_although_the_trainer_seeds_itself_as_it_is_imported(project):
    project.trainer("""
        import random
        random.seed(7)
        def train(config, trial): return {"score": random.random()}
    """)
    project.study("seeds: 2")
    first_draws = [[{"score": 0.8444218515250481}], [{"score": 0.13436424411240122}]]
    assert curves(project, work_through(project)) == first_draws


def test_what_a_run_held_on_a_gpu_is_let_go_before_the_cache_is_emptied(project, monkeypatch):
    import torch

    project.trainer("""
        import torch, weakref
        def train(config, trial):
            model = torch.nn.Linear(1, 1)
            model.cycle = [model]
            torch.held_by_test.append(weakref.ref(model))
            for _ in trial.steps(1, model):
                if config["x"] == "raises":
                    raise ValueError
                trial.report(score=1, loss=float(config["x"]))
    """)
    project.study("grid: {x: ['1', nan, raises]}")
    alive = []
    monkeypatch.setattr(torch, "held_by_test", [], raising=False)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda: None)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: None)
    monkeypatch.setattr(
        torch.cuda, "empty_cache", lambda: alive.append([held() for held in torch.held_by_test])
    )
    work_through(project)
    assert alive == [[None], [None] * 2, [None] * 3]


@pytest.mark.parametrize("data", ["data/a.csv", "data"])
def test_data_that_changes_under_a_study_fails_the_run_and_never_passes_for_the_old(project, data):
    project.trainer("""
        def train(config, trial):
            Path(config["changed"] + ".csv").write_text("new")
            return {"score": config["x"]}
    """)
    project.write("data/a.csv", "old")
    project.study(f"config: {{data: {data}, changed: data/a}}\ngrid: {{x: [1, 2]}}")
    first, second = project.store.records_of(work_through(project)).values()
    assert first.status == "done" and f"{data} changed after the study started" in second.error


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("pass", "the trainer reported nothing"),
        ("return 0.9", "TypeError: return a dict such as"),
        ("trial.report(score='high')", "the metric 'score' must be one number"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("open('absent')", "relative paths start from"),
    ],
)
def test_a_trainers_mistake_is_a_failed_run_that_says_so(project, body, error):
    project.trainer(f"def train(config, trial): {body}")
    project.study("")
    work_through(project)
    (record,) = project.records()
    assert record.status == "failed" and error in record.error


@pytest.mark.parametrize("sees_results", [True, False])
def test_only_a_worker_on_another_node_has_a_scratch_folder_and_removes_it(
    project, monkeypatch, sees_results
):
    project.trainer()
    project.study("config: {x: 3}")
    (temporary := project.folder / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with project.sweep() as sweep:
        agenda = agenda_of(sweep)
        if not sees_results:
            agenda.dispatch.launch.token_file.unlink()
        worker = Worker(agenda.dispatch.launch)
        (record,) = worker.run(agenda.next_job()[1]).records
        worker.importer.__exit__()
    assert record.curve == [{"score": 9}]
    assert len(list(temporary.iterdir())) == (0 if sees_results else 1)
    worker.workspace.close()
    assert list(temporary.iterdir()) == []


def test_a_returned_value_that_is_no_number_does_not_cost_the_run(project):
    project.trainer("def train(config, trial): return {'score': 1, 'net': 'a', 'val': {'f1': 2}}")
    project.study("")
    assert curves(project, work_through(project)) == [[{"score": 1, "val.f1": 2}]]

"""What a trainer can count on inside a run."""

import json

import pytest

from sweeper.execution.worker.worker import Worker
from sweeper.trial import Trial
from tests.project import HEAD
from tests.without_ray import EVERY_STEP, scheduler_of, work_through

RESUMABLE = """
    import random, numpy as np

    def train(config, trial):
        import torch
        model = torch.nn.Linear(3, 1)
        for step in trial.steps(config["steps"], model, stages={"warm-up": 3}):
            note(step)
            if step == 4 and flag("break"):
                raise OSError("a passing fault")
            aim = random.random() + np.random.rand() + (config["late"] if step >= 3 else 0)
            loss = (model(torch.randn(5, 3)) - aim).square().mean()
            model.weight.data -= 0.1 * torch.autograd.grad(loss, model.weight)[0]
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


def test_a_run_goes_on_from_its_checkpoint_unless_that_is_damaged_or_would_run_code(project):
    import torch

    class Touch:
        def __reduce__(self):
            return open, (str(project.folder / "touched"), "w")

    project.trainer(RESUMABLE + EVERY_STEP)
    project.study(OFTEN + "\ngrid: {damage: [none, cut, flipped, code]}")
    broken = project.flag("break")
    ids = work_through(project).run_ids
    broken.unlink()
    _, cut, flipped, code = files = [project.store.folder(i) / "checkpoint.pt" for i in ids]
    cut.write_bytes(cut.read_bytes()[:900])
    whole = bytearray(flipped.read_bytes())
    whole[-3000] ^= 1
    flipped.write_bytes(whole)
    torch.save({"format": 1, "parts": Touch()}, code)
    project.notes(clear=True)

    resumed, *unbroken = curves(project, work_through(project))
    assert unbroken == [resumed] * 3 and len(resumed) == 6
    assert steps(project) == [4, 5, *[*range(6)] * 3]
    assert not any(path.exists() for path in [*files, project.folder / "touched"])
    assert ["cannot be read" in project.store.log_tail(i, 99) for i in ids] == [False, *[True] * 3]


def test_a_checkpoint_or_a_stage_of_earlier_code_is_not_used(project):
    project.trainer(RESUMABLE + EVERY_STEP + STAGED)
    project.study(OFTEN + "\ngrid: {late: [0, 1]}", HEAD.replace(":train", ":trainer"))
    broken = project.flag("break")
    work_through(project)
    broken.unlink()
    project.trainer(RESUMABLE.replace("0.1 *", "0.2 *") + EVERY_STEP + STAGED)
    project.notes(clear=True)
    work_through(project)
    assert steps(project) == [*range(6), 3, 4, 5]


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


@pytest.mark.cold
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


def test_a_reused_process_lets_go_of_a_run_before_it_empties_the_gpus_cache(project):
    project.trainer("""
        import types, sys, weakref
        held = []
        cuda = types.SimpleNamespace(
            is_initialized=lambda: True,
            empty_cache=lambda: note(*(each() is None for each in held)),
            reset_peak_memory_stats=lambda: None,
            max_memory_reserved=lambda: 0,
            get_device_properties=lambda _: types.SimpleNamespace(name="card", total_memory=1),
        )
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda, manual_seed=lambda seed: None)

        class Model: ...

        def train(config, trial):
            model = Model()
            model.cycle = [model]
            held.append(weakref.ref(model))
            trial.report(score=1, loss=float(config["x"]))
    """)
    project.study("grid: {x: ['1', nan]}\nreuse_modules: true")
    work_through(project)
    assert project.notes() == [[True], [True, True]]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("pass", "the trainer reported nothing"),
        ("return 0.9", "TypeError: return a dict such as"),
        ("trial.report(score='high')", "the metric 'score' must be one number"),
        (
            "import torch; [*torch.utils.data.DataLoader('x', num_workers=1, collate_fn=int)]",
            "in DataLoader worker process 0. TypeError: int() argument must be",
        ),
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
        scheduler = scheduler_of(sweep)
        if not sees_results:
            scheduler.dispatcher.launch.scratch.rmdir()
        worker = Worker(scheduler.dispatcher.launch)
        (record,) = worker.run(scheduler.next_job()).records
    assert record.curve == [{"score": 9}]
    assert len(list(temporary.iterdir())) == (0 if sees_results else 1)
    worker.close()
    assert list(temporary.iterdir()) == []


def test_a_returned_value_that_is_no_number_does_not_cost_the_run(project):
    project.trainer("def train(config, trial): return {'score': 1, 'net': 'a', 'val': {'f1': 2}}")
    project.study("")
    assert curves(project, work_through(project)) == [[{"score": 1, "val.f1": 2}]]


def test_a_kept_process_flushes_a_modules_open_file_after_every_run(project):
    project.trainer("""
        kept = open(os.environ["XDG_CACHE_HOME"] + "/log", "a")

        def train(config, trial):
            kept.write(f"{trial.seed}\\n")
            return {"score": 1}
    """)
    project.study("seeds: 3\nreuse_modules: true")
    log = project.flag("log")
    work_through(project)
    assert sorted(log.read_text().split()) == ["0", "1", "2"]


@pytest.mark.filterwarnings("error")
def test_a_loss_that_needs_gradients_is_reported_without_a_warning(tmp_path):
    import torch

    trial = Trial(dir=tmp_path)
    torch.set_warn_always(True)
    try:
        trial.report(loss=torch.ones(1, requires_grad=True) * 2)
    finally:
        torch.set_warn_always(False)
    assert trial.curve == [{"loss": 2}]

"""The check of the fast paths, on a CPU, with faults put in."""

import re

import pytest
import torch

from tests.trainers.fast_paths import faults
from tests.trainers.runs import run, tiny_config, trial_for
from trainers.check_gpu import check_gpu
from trainers.fast_paths import choice
from trainers.fast_paths.check import UNTRIED, Verdict, check
from trainers.fast_paths.paths import FastPath, paths_for
from trainers.loop.train import Training

CPU = torch.device("cpu")


def automatic(**sections):
    return tiny_config(**{"train": {"precision": "auto"}} | sections)


def checked(data):
    config = automatic(model={"width": 4}, method={"generator_steps": 1})
    verdicts = check(config, 2, data, CPU)
    return {str(own.path): own.problem for own in verdicts}, choice.among(verdicts, config, None)


def test_sound_paths_all_agree():
    problems, (_, note) = checked(faults.sound)
    assert list(problems.values()) == [None] * 8 and "failed" not in note


def test_every_kind_of_fault_is_caught_and_leaves_the_plain_path():
    problems, (path, note) = checked(faults.faulty)
    assert path == FastPath() and UNTRIED not in note
    assert re.fullmatch("the update of .* differs from that in fp32", problems["fp32, CUDA graph"])
    assert re.fullmatch("the gradient of .* differs .*", problems["fp32, fused group"])
    assert problems["bf16"] == "the gradient of encoder.0.weight in run 0 is not finite"
    assert problems["bf16, CUDA graph"] == UNTRIED
    assert "failed in bf16, fused group: BrokenProcessPool" in note


def timed(config, runs, *_):
    """Each path is faster than the one before it."""
    return [Verdict(path, 9 - at, 0.0) for at, path in enumerate(paths_for(config, runs))]


@pytest.mark.parametrize(
    ("train", "earlier", "expected"),
    [
        ({}, None, "bf16, fused group, CUDA graph"),
        ({}, "fp32", "fp32, fused group, CUDA graph"),
        ({"precision": "bf16", "cuda_graph": False}, "fp32", "bf16, fused group"),
    ],
)
def test_the_fastest_path_that_the_study_allows_is_taken(train, earlier, expected):
    config = automatic(train={"precision": "auto"} | train)
    assert str(choice.among(timed(config, 2), config, earlier)[0]) == expected


def test_a_failed_path_is_taken_only_if_it_is_asked_for():
    verdicts = [Verdict(FastPath(), 2, 0), Verdict(FastPath("bf16"), 1, 1, "it differs")]
    assert choice.among(verdicts, automatic(), "bf16") == (
        FastPath(),
        "The GPU trains in fp32. Its check failed in bf16: it differs.",
    )
    asked = automatic(train={"precision": "bf16"})
    assert choice.among(verdicts, asked, None)[0] == FastPath("bf16")


@pytest.fixture
def checks(monkeypatch, tmp_path):
    made = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(choice, "check", lambda *given: made.append(given) or timed(*given))
    return made


def test_a_verdict_is_kept_for_the_device_the_library_and_the_network(checks, monkeypatch):
    def checks_after(**sections):
        config = automatic(**sections)
        assert choice.kept_verdicts(config, 2, None, CPU) == timed(config, 2)
        return len(checks)

    assert [checks_after(), checks_after(optim={"lr": 0.5})] == [1, 1]
    assert checks_after(model={"width": 6}) == 2
    monkeypatch.setattr(torch, "__version__", "9.0")
    assert checks_after() == 3
    monkeypatch.setattr(choice, "device_name", lambda device: "another")
    assert checks_after() == 4
    choice._file(automatic(), 2, CPU).write_text("[{")
    assert [checks_after(), checks_after()] == [5, 5]


def test_a_full_device_leaves_no_verdict(checks, monkeypatch):
    full = [Verdict(FastPath(), 1, 0), Verdict(FastPath("bf16"), problem="full", is_passing=True)]
    monkeypatch.setattr(choice, "check", lambda *_: full)
    assert choice.kept_verdicts(automatic(), 1, None, CPU) == full
    assert not choice._file(automatic(), 1, CPU).exists()


def test_the_table_has_every_path_and_marks_one_for_each_network(checks):
    rows = [line.split(" | ") for line in check_gpu("cpu")][2:]
    assert len(rows) == 4 + 8 + 2
    used = [row[1] for row in rows if "is used" in row[-1]]
    assert used == ["bf16, CUDA graph", "bf16, fused group, CUDA graph", "bf16"]


@pytest.mark.usefixtures("tiny_digits")
def test_a_cpu_keeps_to_the_fp32_of_finished_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(choice, "cpu_precision", lambda: "bf16")
    assert run(automatic(), tmp_path).precision == "bf16"
    assert run(automatic(), tmp_path, earlier_precision="fp32").precision == "fp32"


@pytest.mark.usefixtures("tiny_digits")
def test_a_checkpoint_resumes_in_another_precision(tmp_path):
    configs = [automatic(train={"precision": own}) for own in ("bf16", "fp32")]
    first, second = (Training([own], [trial_for(own, tmp_path)]) for own in configs)
    first.advance(0)
    second.load_state_dict(first.state_dict())
    torch.testing.assert_close(*(own.method.heads[0].exported(0) for own in (first, second)))


AS_IF_ON_A_GPU = """
    import sweeper
    from trainers import uda
    from trainers.fast_paths import choice
    from trainers.loop import train as loop

    loop.choose_path = lambda config, runs, data, device, earlier: choice.among(
        choice.kept_verdicts(config, runs, data, device), config, earlier
    )
    train = sweeper.Trainer(train=uda.train, inputs=uda.inputs, reusable=True)
"""


def test_a_run_checks_from_its_own_process_and_says_what_it_chose(project, tiny_digits):
    project.trainer(AS_IF_ON_A_GPU)
    project.study("""
        config:
          method.name: source_only
          model: {name: famcd, width: 4}
          data: {source: svhn, target: mnist, image_size: 8}
          optim.schedule: taper
          train: {iterations: 2, batch_size: 16}
        seeds: 2
    """)
    said = project.run("--set", "metric.name=loss")
    (note,) = re.findall(r"The GPU trains in (fp32|bf16)\.", said)
    records = project.store.records(project.store.run_ids()).values()
    assert [own.environment.precision for own in records] == [note, note]
    assert f"The GPU trains in {note}" in project.sweeper("show", project.run_ids()[0])


def test_without_a_gpu_the_command_says_so(project):
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "can use no GPU" in project.sweeper("check-gpu", code=1)

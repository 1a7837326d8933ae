"""Placement on GPUs that are only described, and on a stand-in for NVIDIA's library."""

import json
import sys
from types import SimpleNamespace

import pynvml
import pytest

from sweeper.execution import machine
from sweeper.execution.machine import Node
from sweeper.study.load import load_study
from tests.execution.test_scheduler import outcome
from tests.without_ray import scheduler_of, work_through


def shares(project, runs, node, *endings):
    """Ends one job after another in these ways, and returns what each next one asks for."""
    project.trainer()
    project.study(f"grid: {{x: {{from: 1, to: {runs}}}}}")
    with project.sweep() as sweep:
        scheduler = scheduler_of(sweep, node)
        jobs = [scheduler.next_job()]
        for ending in endings:
            error, memory = (ending, None) if isinstance(ending, str) else (None, ending)
            scheduler.finished(jobs[-1], outcome(jobs[-1], project.store, error, memory))
            jobs.append(scheduler.next_job())
    return [job.gpus for job in jobs[1:]]


@pytest.mark.parametrize(
    ("runs", "cpus", "gpus", "need", "share"),
    [
        (40, 4, 4, 0.05, 1),
        (7, 32, 4, 0.05, 1),
        (9, 32, 4, 0.05, 0.5),
        (40, 16, 4, 0.05, 0.25),
        (40, 32, 1, 0.05, 0.125),
        (40, 32, 1, 0.0, 0.0312),
        (40, 32, 1, None, 1),
    ],
)
def test_every_gpu_works_before_any_is_shared(project, runs, cpus, gpus, need, share):
    assert shares(project, runs, Node(cpus, gpus), need) == [share]


@pytest.mark.parametrize(
    ("endings", "asked"),
    [
        (["CUDA error: devices are busy or unavailable", 0.2], [1, 1]),
        (["FIND was unable to find an engine", 0.2], [1, 1]),
        (["CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", 0.4], [1, 0.5]),
        (["CUDA out of memory", None], [1, 1]),
        (["KeyError: 1", "KeyError: 1", "KeyError: 2"], [1, 0.25, 0.25]),
    ],
)
def test_a_failure_on_a_shared_gpu_is_tried_alone(project, endings, asked):
    assert shares(project, 20, Node(8, 1), 0.2, *endings) == [0.25, *asked]


@pytest.mark.parametrize(("taken", "share"), [(20, 0.25), (0, 0)])
def test_a_scripts_memory_is_measured_from_outside(project, monkeypatch, taken, share):
    held = project.flag("held")
    held.unlink()
    for name, answer in {"Init": None, "DeviceGetHandleByIndex": 0, "DeviceGetName": "H"}.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)
    free = lambda _: SimpleNamespace(free=80 - taken * held.exists())  # noqa: E731
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", free)
    project.write("run.sh", f"touch {held}; sleep 0.5; rm {held}; echo '{json.dumps({'a': 1})}'")
    project.study("command: [sh, run.sh]\nmetric: {name: a, mode: max}", head="")
    work_through(project, node=Node(2, 1))
    (record,) = project.records()
    assert (record.environment.device, record.environment.gpu_memory) == ("H", share)


def test_a_gpu_that_pytorch_cannot_use_is_left_to_scripts(project, monkeypatch, caplog):
    monkeypatch.setattr(machine, "GPU_DRIVERS", ["/"])
    monkeypatch.setattr(machine, "PROBE", "raise RuntimeError('no kernel image is available')")
    monkeypatch.setattr(machine, "local_gpus", machine.local_gpus.__wrapped__)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    study = project.study("default_profile: {gpu: a, cpu: b}\nprofiles: {a: {}, b: {}}")

    def profile(*overrides):
        return load_study(study, None, overrides, machine.has_local_gpu).profile

    assert profile() == "b" and "no kernel image" in caplog.text
    assert profile("trainer=null", "command=[a]") == "a" and machine.local_gpus(True) == 2
    monkeypatch.setattr(machine, "PROBE", "print(1)")
    assert (profile(), profile("resources.gpus=0")) == ("a", "b")


def test_torchrun_gets_a_port_of_its_own(project):
    project.write("ranks.py", "import os; print({'score': int(os.environ['MASTER_PORT'])})")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "ranks.py"]
    project.study(f"command: {launcher}\nmetric: {{name: score, mode: max}}", head="")
    work_through(project)
    ((report,),) = (record.curve for record in project.records())
    assert report["score"] not in (29500, 0)

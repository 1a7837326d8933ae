"""CUDA graphs, as far as a CPU can check them; and on a GPU, against ordinary steps."""

import pytest
import torch

from sweeper.errors import BadSetting
from tests.trainers.method_runs import small_config
from tests.trainers.runs import run, run_interrupted, trial_for, weights
from tests.trainers.tape import Tape
from trainers.engine.cuda_graph import GraphedStep
from trainers.loop.train import Training
from trainers.methods import METHODS
from trainers.uda import trainer

pytestmark = pytest.mark.usefixtures("tiny_digits")
supports_cuda_graph = pytest.mark.parametrize(
    "name", [n for n, m in METHODS.items() if m.supports_cuda_graph]
)


@supports_cuda_graph
@pytest.mark.parametrize("seeds", [[0], [0, 0], [0, 1]])
def test_a_recorded_step_trains_as_the_step_does(name, seeds, tmp_path):
    config = small_config(name)

    def trained(wrap):
        trials = [trial_for(config, tmp_path, seed=seed) for seed in seeds]
        training = Training([config] * len(seeds), trials)
        step, group = wrap(training.method.step), training.group
        losses = [step(group.batches[index])["loss"].tolist() for index in range(7)]
        return losses, [stack.weights.tolist() for stack in group.networks.values()]

    assert trained(lambda step: GraphedStep(step, Tape())) == trained(lambda step: step)


@pytest.mark.parametrize(
    ("name", "optim", "problem"),
    [("dann", None, "only the methods"), ("famcd", {"schedule": "anneal"}, "constant")],
)
def test_a_step_that_changes_over_time_is_refused(name, optim, problem):
    with pytest.raises(BadSetting, match=problem):
        trainer.inputs(small_config(name, optim=optim, cuda_graph=True))


def test_a_warm_up_is_refused():
    with pytest.raises(BadSetting, match="warmup_iterations: 0"):
        trainer.inputs(small_config("famcd", {"warmup_iterations": 1}, cuda_graph=True))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@supports_cuda_graph
def test_on_a_gpu_a_graph_trains_and_resumes_as_ordinary_steps_do(name, precision, tmp_path):
    graph, ordinary = (
        small_config(name, iterations=12, precision=precision, cuda_graph=on)
        for on in (True, False)
    )
    expected = run(ordinary, tmp_path / "ordinary", device="cuda")
    unbroken = run(graph, tmp_path / "unbroken", device="cuda")
    resumed = run_interrupted(graph, tmp_path / "resumed", 6, device="cuda")
    for found in (unbroken, resumed):
        assert found.curve == expected.curve
        assert torch.equal(weights(found), weights(expected))

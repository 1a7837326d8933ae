"""The fast step against the paper's steps written plainly."""

import pytest
import torch

from benchmarks.plain_famcd import PlainFamcd, make_encoder
from tests.trainers.method_runs import train
from tests.trainers.runs import tiny_config, trial_for
from trainers.data.images import Shape
from trainers.engine.optim import Adam, Optimizer, Sgd
from trainers.engine.stack import Stack
from trainers.loop.train import Training
from trainers.models.dropout import bind_dropout
from trainers.models.famcd import FamcdNetwork


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


@pytest.mark.parametrize(("lambda_fa", "lambda_h"), [(0.25, 0.5), (0.0, 1.0), (1.0, 0.0), (0, 0)])
def test_every_update_has_the_plain_gradients(
    lambda_fa, lambda_h, tiny_digits, tmp_path, monkeypatch
):
    # SGD, because Adam turns the rounding in a gradient near 0 into a step of full size.
    config = tiny_config(
        method={"lambda_fa": lambda_fa, "lambda_h": lambda_h},
        model={"width": 4},
        optim={"name": "sgd", "lr": 0.01},
    )
    training = Training([config], [trial_for(config, tmp_path)])
    method, batch = training.method, training.group.batches[0]
    plain = PlainFamcd(lambda_fa, lambda_h, width=4, side=8)
    for stack, twin in zip(
        [method.encoder, *method.heads], [plain.encoder, *plain.heads], strict=True
    ):
        torch.nn.utils.vector_to_parameters(
            flat(stack.modules[0].parameters()).detach(), twin.parameters()
        )
        bind_dropout(twin, stack.streams[0].clone_state())
    if not lambda_h:
        # The plain heads see the target in step 1 even then. That must not use up masks.
        for head in plain.heads:
            calls = iter([True, False, *[True] * 6])
            head[0].register_forward_pre_hook(
                lambda layer, _, calls=calls: setattr(layer, "training", next(calls))
            )

    expected, found = [], []
    for name, part in {"encoder_optimizer": plain.encoder, "head_optimizer": plain.heads}.items():
        optimizer = torch.optim.SGD(part.parameters(), 0.01, momentum=0.9)
        optimizer.register_step_pre_hook(
            lambda *_, part=part: expected.append(flat(p.grad for p in part.parameters()))
        )
        setattr(plain, name, optimizer)
    step = Optimizer.step

    def recording_step(self, *args):
        found.append(flat(view for stack in self.stacks for view in stack._gradient_views))
        step(self, *args)

    monkeypatch.setattr(Optimizer, "step", recording_step)

    method.step(batch)
    plain.step(batch.source[0].contiguous(), batch.labels[0], batch.target[0].contiguous())

    assert len(found) == 2 + 1 + 4
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 1e-4 * theirs.norm()


def test_the_plain_network_starts_as_the_cpu_profiles_does():
    torch.manual_seed(0)
    ours = FamcdNetwork(width=16, init="identity").encoder(Shape(3, 16, 10))
    convolutions = [
        [layer for layer in network if isinstance(layer, torch.nn.Conv2d)]
        for network in (ours, make_encoder(16))
    ]
    for position, pair in enumerate(zip(*convolutions, strict=True)):
        for layer in pair:
            noise, he = layer.weight.detach().clone(), (2 / (9 * layer.in_channels)) ** 0.5
            if position:
                noise[:, :, 1, 1] -= torch.eye(*noise.shape[:2])
            assert noise.std() == pytest.approx(he / 2 if position else he, rel=0.1)
            assert not layer.bias.any()


def test_the_warm_up_takes_step_one_alone(tiny_digits, tmp_path):
    config = tiny_config(method={"warmup_iterations": 2})
    method = Training([config], [trial_for(config, tmp_path)]).method
    assert ["discrepancy_loss" in terms for terms in train(method)] == [False, False, True, True]


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        (
            Adam(lr=0.1, beta1=0.5, weight_decay=0.1),
            lambda weights: torch.optim.Adam(weights, 0.1, (0.5, 0.999), weight_decay=0.1),
        ),
        (
            Sgd(lr=0.1, weight_decay=0.1),
            lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, weight_decay=0.1),
        ),
    ],
)
def test_optimizers_step_as_pytorchs_do(settings, reference):
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    stack = Stack([ours], [torch.Generator()], torch.device("cpu"), torch.float32)
    optimizer, twin = Optimizer([stack], [settings]), reference(theirs.parameters())
    for _ in range(5):
        for parameter in theirs.parameters():
            parameter.grad = torch.randn_like(parameter)
        stack.take_gradients([parameter.grad for parameter in theirs.parameters()])
        optimizer.step(0.5)
        twin.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_annealing_follows_danns_schedule():
    assert Sgd(lr=0.08, schedule="anneal").rate(1.5) == pytest.approx(0.01)

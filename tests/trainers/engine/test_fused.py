"""Several runs' networks as one, against the same networks one by one."""

import copy
import random

import pytest
import torch
from torch import nn

from trainers.config import Config
from trainers.data.images import Shape
from trainers.engine.fused import Fused
from trainers.engine.layouts import BatchFirst, BatchLast
from trainers.engine.stack import Stack
from trainers.models import NETWORKS
from trainers.models.dropout import bind_dropout
from trainers.planning.groups import group_kind, group_limit

LAYOUTS = pytest.mark.parametrize("layout", [BatchFirst(), BatchLast()], ids=["first", "last"])


def classifier(name, width, channels=3, **settings):
    network, shape = NETWORKS[name](width=width, **settings), Shape(channels, 16, 10)
    return nn.Sequential(network.encoder(shape), network.head(shape))


@LAYOUTS
@pytest.mark.parametrize("shared_images", [False, True])
@pytest.mark.parametrize(
    ("name", "channels", "settings"),
    [("famcd", 3, {"block_norm": True}), ("lenet", 1, {}), ("mcd", 1, {}), ("mcd", 3, {})],
)
def test_outputs_gradients_and_statistics_are_each_runs_own(
    layout, shared_images, name, channels, settings
):
    torch.manual_seed(0)
    networks = [classifier(name, 4, channels, **settings).double() for _ in range(3)]
    twins = copy.deepcopy(networks)
    for seed, pair in enumerate(zip(networks, twins, strict=True)):
        for network in pair:
            bind_dropout(network, torch.Generator().manual_seed(seed))
    images = torch.randn(1 if shared_images else 3, 6, channels, 16, 16).double()
    images = images.expand(3, -1, -1, -1, -1)

    fused = Fused(networks, layout)
    outputs = fused(images)
    gradients = torch.autograd.grad(outputs.sin().sum(), fused.parameters)
    for run, twin in enumerate(twins):
        expected = twin(images[run])
        expected.sin().sum().backward()
        torch.testing.assert_close(outputs[run], expected)
        for found, stacked, own in zip(gradients, fused.stacked, twin.parameters(), strict=True):
            torch.testing.assert_close(found.reshape_as(stacked)[run], own.grad)
        torch.testing.assert_close(networks[run].eval()(images[run]), twin.eval()(images[run]))


@LAYOUTS
def test_bf16_convolutions_are_right_at_every_size(layout, device):
    """oneDNN picks its kernel by size, and one of them is wrong on maps smaller than the filter."""
    draw = random.Random(0)
    torch.manual_seed(0)
    for side in (1, 2, 3, 4, 5, 6, 8, 14):
        for kernel, padding in [(3, 1), (5, 2), *[(5, 0)] * (side >= 5)]:
            runs, rows = draw.choice([1, 2, 4]), draw.choice([2, 7, 16, 33])
            inputs, outputs = draw.choice([1, 3, 8, 20, 32]), draw.choice([6, 8, 20, 64])
            networks = [
                nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=padding), nn.Flatten())
                .bfloat16()
                .to(device, memory_format=torch.channels_last)
                for _ in range(runs)
            ]
            twin, fused = copy.deepcopy(networks[-1]).double(), Fused(networks, layout)
            images = torch.randn(runs, rows, inputs, side, side, device=device)
            images = images.bfloat16().requires_grad_()
            found, expected = fused(images), twin(images[-1].double())
            pull = torch.randn_like(found)
            ours = torch.autograd.grad(found, [images, *fused.parameters], pull)
            theirs = torch.autograd.grad(expected, [images, *twin.parameters()], pull[-1].double())
            pairs = zip([found, *ours], [expected, theirs[0][-1], *theirs[1:]], strict=True)
            for own, exact in pairs:
                last = own.reshape(runs, *exact.shape)[-1].double()
                assert (last - exact).norm() < 0.02 * exact.double().norm(), (side, kernel)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", ["famcd", "lenet", "mcd"])
@pytest.mark.parametrize("width", [2, 3, 5, 8])
def test_a_broken_run_changes_no_bit_of_its_neighbours(name, width, dtype, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)

    def gradients(broken):
        torch.manual_seed(0)
        networks = [classifier(name, width) for _ in range(3)]
        streams = [torch.Generator(device).manual_seed(seed) for seed in range(3)]
        stack = Stack(networks, streams, torch.device(device), dtype)
        if broken:
            stack.weights[1].fill_(torch.nan)
            stack.refresh()
        loss = stack(torch.randn(3, 5, 3, 16, 16, device=device)).float().sin().sum()
        stack.take_gradients(torch.autograd.grad(loss, stack.parameters))
        return stack.gradients

    sound, broken = gradients(False), gradients(True)
    assert broken[1].isnan().any()
    assert torch.equal(sound[::2], broken[::2])


@pytest.mark.parametrize(
    ("config", "device", "limit"),
    [
        ({"model": {"width": 8}, "train": {"batch_size": 64}}, "cpu", 4),
        ({"model": {"width": 8}, "train": {"batch_size": 64}}, "cuda", 16),
        ({"train": {"batch_size": 8}}, "cpu", 1),
        ({"method": {"name": "mpfan"}, "model": {"width": 4}}, "cpu", 1),
    ],
)
def test_only_narrow_runs_without_stages_are_grouped(config, device, limit):
    assert group_limit(Config.model_validate(config), device) == limit


def test_runs_are_of_one_kind_if_the_same_weights_are_zero():
    def kind(**method):
        return group_kind(Config.model_validate({"method": method}))

    assert kind(lambda_h=0.1) == kind(lambda_h=1) != kind(lambda_h=0)
    assert kind(name="cogan") is None

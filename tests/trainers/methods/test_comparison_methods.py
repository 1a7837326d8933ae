"""What sets DANN, ADDA, MSTN, PFAN, CoGAN and CyCADA apart from each other."""

import pytest
import torch

from tests.trainers.method_runs import blobs, on_features, small_config, train
from tests.trainers.runs import trial_for
from trainers.data.images import Shape
from trainers.engine.optim import Adam
from trainers.loop.train import Training
from trainers.losses.adversarial import domain_loss
from trainers.methods.cycada.translation import POOL_SIZE
from trainers.models.cogan import NOISE_SIZE, generator_end, generator_trunk
from trainers.models.cycada import patch_discriminator, translator

LABELS = torch.arange(64) % 2


def shifted(name, iterations=4, **settings):
    source, target = blobs(LABELS, seed=0), blobs(LABELS, seed=1) + 1
    return on_features(name, source, LABELS, target, 2, iterations, **settings)


@pytest.fixture
def on_images(tiny_digits, tmp_path):
    def build(name, **settings):
        config = small_config(name, settings)
        return Training([config], [trial_for(config, tmp_path)]).method

    return build


def moved_by(method, action):
    """The names of the networks whose weights `action` changes."""
    networks = method.group.networks
    before = {name: stack.weights[0].clone() for name, stack in networks.items()}
    action()
    return {name for name in networks if not torch.equal(networks[name].weights[0], before[name])}


@pytest.mark.parametrize("name", ["dann", "mstn"])
def test_one_update_makes_the_discriminator_better_and_the_encoder_harder_for_it(name):
    old, new = (shifted(name, adversarial_weight=w, align_on="features") for w in (1e-9, 10.0))
    batch = old.group.batches[0]
    for method in (old, new):
        method.group.progress = 0.9
        method.step(batch)

    def loss(encoder, discriminator):
        return domain_loss(*(discriminator(encoder(own)) for own in (batch.source, batch.target)))

    assert loss(old.encoder, new.discriminator) < loss(old.encoder, old.discriminator)
    assert loss(new.encoder, old.discriminator) > loss(old.encoder, old.discriminator)


@pytest.mark.parametrize("name", ["mstn", "pfan"])
def test_the_centroid_term_closes_the_gap_between_centroids(name):
    def final_loss(weight):
        settings = {"mu": 0.0} if name == "pfan" else {}
        method = shifted(name, 60, adversarial_weight=0.0, centroid_weight=weight, **settings)
        return train(method)[-1]["centroid_loss"]

    assert final_loss(1.0) < final_loss(1e-6) / 2


def test_pfan_weighs_a_batch_by_its_squared_cosine_with_the_prototype():
    method, labels = shifted("pfan", centroid_momentum=None), torch.tensor([[0]])
    method.update_centroids("source", torch.tensor([[[5.0, 0]]]), labels, new_round=True)
    moved, known = method.update_centroids(
        "source", torch.tensor([[[3.0, 4]]]), labels, new_round=True
    )
    assert moved[0, 0].tolist() == pytest.approx([0.36 * 3 + 0.64 * 5, 0.36 * 4])
    assert known.tolist() == [[True, False]]


def test_pfan_moves_a_prototype_three_tenths_of_the_way_by_default():
    method, labels = shifted("pfan"), torch.tensor([[0]])
    method.update_centroids("source", torch.tensor([[[1.0, 0.0]]]), labels, True)
    prototypes, _ = method.update_centroids("source", torch.tensor([[[0.0, 2.0]]]), labels, False)
    assert prototypes[0, 0].tolist() == pytest.approx([0.7, 0.6])


def test_pfan_keeps_fewer_target_images_as_mu_rises():
    def kept(mu):
        return train(shifted("pfan", 8, mu=mu))[-1]["kept_share"]

    assert kept(0.1) > kept(1.6)


@pytest.mark.parametrize(("align_on", "head"), [("logits", {"target_head0"}), ("features", set())])
def test_adda_adapts_a_copy_and_leaves_the_source_network_alone(align_on, head):
    method = shifted("adda", align_on=align_on)
    train(method, slice(1))
    method.start_adapting()
    assert torch.equal(method.target_encoder.weights[0], method.encoder.weights[0])
    moved = moved_by(method, lambda: train(method, slice(1, 2)))
    assert moved == {"discriminator", "target_encoder"} | head


def test_dropout_acts_on_both_domains_that_cycadas_discriminator_reads(on_images):
    method = on_images("cycada")
    method.start_adapting()
    features = method.encoder(method.group.batches[0].source)
    for (head,) in (method.heads, method.target_heads):
        assert not torch.equal(head(features), head(features))


def test_cogan_trains_every_network(on_images):
    method = on_images("cogan")
    assert moved_by(method, lambda: train(method)) == method.group.networks.keys()
    assert not torch.equal(*(stem.weights[0] for stem in method.stems.values()))


def test_cycada_trains_its_networks_phase_by_phase(on_images):
    method = on_images("cycada")
    moved = [moved_by(method, lambda at=at: train(method, slice(at, at + 1))) for at in range(3)]
    gans = {"to_source", "to_target", "source_critic", "target_critic"}
    assert moved == [
        gans | {"semantic_encoder", "semantic_head0"},
        {"encoder", "head0"},
        {"target_encoder", "target_head0", "discriminator"},
    ]
    batch = method.group.batches[0]
    translated = method.translation.translators["target"](batch.source)
    assert torch.equal(method.source_images(batch), translated)


def test_cycada_adapts_only_behind_its_gate_and_stops_after_an_idle_epoch(on_images):
    method = on_images("cycada", accuracy_gate=0.6)
    idle = [0.5] * method.group.batches.per_epoch
    accuracies = [0.7, *idle[1:], 0.7, *idle, 0.9]
    adapted = [method.may_adapt({"domain_accuracy": torch.tensor([a])}) for a in accuracies]
    assert torch.cat(adapted).nonzero().flatten().tolist() == [0, len(idle)]


def test_the_pool_swaps_half_of_a_batch_for_older_fakes(on_images):
    translation = on_images("cycada").translation
    translation.pooled("source", torch.zeros(1, 60, 1))
    assert translation.pooled("source", torch.ones(1, 20, 1)).sum() == 10
    assert translation.pools["source"].shape[1] == POOL_SIZE
    assert translation.pools["source"].sum() == 10


def test_the_tapering_rate_holds_and_then_falls():
    rates = [Adam(lr=1.0, schedule="taper").rate(progress) for progress in (0, 0.5, 0.75, 1)]
    assert rates == [1, 1, 0.5, 0]


@pytest.mark.parametrize("side", [8, 16, 18, 25, 28, 32])
def test_gan_networks_fit_any_image_size(side):
    shape, images = Shape(3, side, 10), torch.zeros(2, 3, side, side)
    shared = generator_trunk(shape, 2)(torch.randn(2, NOISE_SIZE))
    assert generator_end(shape, 2)(shared).shape == images.shape
    assert translator(shape, 2, 1)(images).shape == images.shape
    assert patch_discriminator(shape, 2)(images).shape[:2] == (2, 1)

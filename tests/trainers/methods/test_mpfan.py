import csv
from functools import partial

import numpy as np
import pytest
import torch

from tests.trainers.method_runs import blobs, on_features, small_config, train
from tests.trainers.runs import run, task_of, weights
from trainers.classifier import Classifier
from trainers.config import Config
from trainers.data.augment import JITTER, LEAST_CONTRAST, augmented, with_random_intensity
from trainers.losses.centroids import NO_CLASS
from trainers.methods.mpfan import clustering
from trainers.methods.mpfan.clustering import clusters, partition, whole
from trainers.methods.mpfan.sampling import ClassBalancedSampler

HDBSCAN = partial(clusters, share=0.02, allow_single=False)
ADAPTATION = slice(2)


def streams(count=1):
    return [torch.Generator().manual_seed(seed) for seed in range(count)]


def two_modes_a_class(iterations=20, **settings):
    modes = torch.arange(160) % 4
    source, target = blobs(modes, seed=0) + 1, blobs(modes, seed=1, spread=0.8) + 1
    settings = {"cluster_sample": None, "pretrain_lr": 0.01} | settings
    return on_features("mpfan", source, modes % 2, target, 2, iterations, **settings)


@pytest.mark.parametrize("dense_limit", [4096, 0])
def test_hdbscan_finds_the_modes_of_a_class_and_leaves_out_noise(dense_limit, monkeypatch):
    monkeypatch.setattr(clustering, "DENSE_LIMIT", dense_limit)
    points = torch.cat([blobs(torch.arange(60) % 2, seed=0, spread=0.05), torch.full((1, 8), 50.0)])
    found = partition(points[None], torch.full((1, 61), 7), HDBSCAN)
    assert found.classes.tolist() == [[7, 7]]
    by_mode = found.centroids[0][found.centroids[0].argmax(1).argsort()]
    torch.testing.assert_close(by_mode, 3 * torch.eye(8)[:2], atol=0.05, rtol=0)
    assert found.noise_share.item() == pytest.approx(1 / 61)


@pytest.mark.parametrize(
    "points",
    [
        torch.tensor([[1.0, 2.0]]),
        torch.arange(18.0).view(9, 2),
        torch.arange(40.0).view(20, 2),
        torch.ones(30, 2),
        torch.full((30, 2), torch.nan),
    ],
    ids=["one", "too few", "only noise", "all equal", "not finite"],
)
def test_a_class_that_cannot_be_clustered_has_its_mean(points):
    found = partition(points[None], torch.zeros(1, len(points), dtype=torch.int64), HDBSCAN)
    torch.testing.assert_close(found.centroids, points.mean(0).view(1, 1, 2), equal_nan=True)


def test_runs_with_fewer_partitions_are_padded():
    labels = torch.tensor([[0, 2], [NO_CLASS, NO_CLASS]])
    assert partition(torch.ones(2, 2, 3), labels, whole).classes.tolist() == labels.tolist()


def test_balanced_rows_cover_each_class_equally():
    labels = torch.tensor([3] * 50 + [0] * 2 + [1])
    rows = ClassBalancedSampler(labels, streams(2), batch_size=60).draw()
    assert [own.bincount().tolist() for own in labels[rows]] == [[20, 20, 0, 20]] * 2
    assert set(rows[0].tolist()) >= {50, 51, 52}


def test_augmentation_shifts_and_jitters_but_never_mirrors():
    images = torch.zeros(1, 200, 1, 28, 28)
    images[..., 10, 5] = 0.5
    changed = augmented(images, streams()).flatten(2)[0]
    spots = changed.argmax(1)
    assert set((spots // 28).tolist()) == set(range(8, 13))
    assert set((spots % 28).tolist()) == set(range(3, 8))
    assert 0.9 * JITTER < changed[:, 0].abs().max() < 1.01 * JITTER


def test_frozen_features_get_dropout_that_keeps_their_mean():
    changed = augmented(torch.ones(1, 100, 100), streams())
    assert changed.unique().tolist() == [0, 2]
    assert changed.mean() == pytest.approx(1, abs=0.03)


def test_random_intensity_changes_its_share_of_the_images_and_keeps_their_range():
    images = torch.tensor([-1.0, 1.0]).expand(1, 2000, 1, 2, 2)
    dark, bright = with_random_intensity(images, streams(), 0.4)[0, :, 0, 0].unbind(1)
    gains = (bright - dark) / 2
    assert (gains != 1).float().mean() == pytest.approx(0.4, abs=0.03)
    assert (gains < 0).float().mean() == pytest.approx(0.2, abs=0.03)
    assert LEAST_CONTRAST <= gains.abs().min() < 1.1 * LEAST_CONTRAST
    assert torch.cat([dark, bright]).abs().max() <= 1


def test_a_backbone_aligns_its_features_and_gives_icl_the_source_unless_told_otherwise():
    def method(model, **given):
        return Config.model_validate({"method": {"name": "mpfan"} | given, "model": model}).method

    digits, photos = method({}), method({"name": "timm"})
    assert (digits.align_on, digits.icl_with_source) == ("logits", False)
    assert (photos.align_on, photos.icl_with_source) == ("features", True)
    assert method({"name": "timm"}, align_on="logits").align_on == "logits"


@pytest.mark.parametrize(
    "change",
    [
        {"mu": 4.0},
        {"margin": 0.25},
        {"contrastive_weight": 0.0},
        {"centroid_weight": 0.0},
        {"centroid_momentum": 0.5},
        {"adversarial_weight": 0.0},
        {"source_weight": 0.0},
        {"balance_classes": False},
        {"pruning": False},
        {"partitions": "single"},
        {"cluster_share": 0.6},
        {"cluster_sample": 20},
        {"warmup_epochs": 0.5},
        {"align_every": 3},
        {"align_on": "logits"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_setting_changes_the_target_encoder_from_its_default(change):
    methods = two_modes_a_class(8), two_modes_a_class(8, **change)
    for method in methods:
        train(method, ADAPTATION)
    assert not torch.equal(*(method.target_encoder.weights[0] for method in methods))


@pytest.mark.usefixtures("tiny_digits")
@pytest.mark.parametrize("change", [{"mu": 4.0}, {"margin": 0.25}], ids=["mu", "margin"])
def test_mu_and_margin_act_on_images_too(change, tmp_path):
    trained = {"icl_stages": 0, "pretrain_length": 4.0, "pretrain_lr": 0.01, "align_every": 1}
    published = run(small_config("mpfan", trained, iterations=10), tmp_path / "published")
    changed = run(small_config("mpfan", trained | change, iterations=10), tmp_path / "changed")
    assert not torch.equal(weights(published), weights(changed))


def test_rounds_show_the_partitions_and_a_threshold_that_holds():
    several, single = two_modes_a_class(), two_modes_a_class(partitions="single", pruning=False)
    for method in (several, single):
        train(method, ADAPTATION)
    rounds = several.alignment.rounds
    assert [found["source_partitions"] for found in rounds] == [4] * 9
    assert [found["threshold"].item() for found in rounds] == pytest.approx([0.67997] * 9, abs=1e-5)
    assert 0.5 < rounds[-1]["kept_share"] < 1
    for found in single.alignment.rounds:
        assert (found["source_partitions"], found["kept_share"]) == (2, 1)


@pytest.mark.parametrize(("margin", "share"), [(0.0, 0), (4.0, 1)])
def test_rounds_show_the_share_of_pairs_inside_the_margin(margin, share):
    method = two_modes_a_class(4, margin=margin)
    train(method, ADAPTATION)
    assert method.alignment.rounds[0]["margin_share"] == share


def test_a_batch_with_nothing_kept_leaves_the_target_encoder_alone():
    method = two_modes_a_class(adversarial_weight=0.0)
    train(method, ADAPTATION)
    before = method.target_encoder.weights[0].clone()
    method.alignment.rounds[-1]["threshold"].fill_(2)
    method.step(method.group.batches[3])
    assert torch.equal(method.target_encoder.weights[0], before)


def test_icl_keeps_agreed_labels_and_draws_the_others_at_random():
    method = two_modes_a_class(icl_lr=1e-6)
    icl, target = method.icl, method.group.data.target
    train(method, slice(3))
    assert sorted(torch.cat(icl.halves, 1)[0].tolist()) == list(range(160))
    first, second = method.group.infer(icl.predicted_classes, target)[0].unbind(-1)
    old = icl.encoders[0].weights[0].clone()

    icl.start_stage(teacher=None)
    agreed = first == second
    labels = torch.cat([icl.draw_labels(torch.arange(160)[None]) for _ in range(200)])
    assert (labels == first)[:, agreed].all()
    # Each disputed image gets both classes about equally often, so none can be memorised.
    assert (labels[:, ~agreed].float().mean(0) - 0.5).abs().max() < 0.15
    assert not torch.allclose(icl.encoders[0].weights[0], old, atol=0.01)


def test_after_icl_the_adapted_network_and_icls_two_have_equal_votes():
    method = two_modes_a_class(icl_lr=0.02)
    train(method)
    icl = method.icl
    networks = [
        (method.target_encoder, method.heads[0]),
        *zip(icl.encoders, icl.heads, strict=True),
    ]

    def by_hand(images):
        return sum(head(encoder(images)).softmax(-1) for encoder, head in networks) / 3

    infer, target = method.group.infer, method.group.data.target
    torch.testing.assert_close(infer(method.predict, target), infer(by_hand, target))


def test_icl_learns_the_labels_of_the_adapted_network():
    method = two_modes_a_class(icl_lr=0.02, icl_length=2.0)
    train(method)
    pseudo_labels = method.group.infer(method.icl.predict, method.group.data.target)[0].argmax(-1)
    assert method.active_icl is method.icl
    assert (pseudo_labels == torch.arange(160) % 2).float().mean() > 0.9


@pytest.mark.usefixtures("tiny_digits")
def test_a_run_reports_its_rounds_and_its_accuracy_before_icl(tmp_path):
    trained = {"pretrain_length": 10.0, "pretrain_lr": 0.01, "icl_share": 1.0}
    with_icl = run(small_config("mpfan", trained), tmp_path / "with")
    without = run(small_config("mpfan", trained | {"icl_stages": 0}), tmp_path / "without")
    result = {name: value for step in with_icl.curve for name, value in step.items()}
    assert result["accuracy_before_icl"] == without.curve[-1]["target_accuracy"]
    assert result["accuracy_before_icl"] != result["target_accuracy"]
    pretrained = next(step for step in with_icl.curve if step["iteration"] == 40)
    assert result["accuracy_before_adaptation"] == pretrained["target_accuracy"]
    rounds = list(csv.DictReader((with_icl.dir / "rounds.csv").read_text().splitlines()))
    assert [found["source_partitions"] for found in rounds] == ["10", "10"]
    assert {"target_partitions", "kept_share", "margin_share"} <= rounds[0].keys() & result.keys()


@pytest.mark.usefixtures("tiny_digits")
def test_a_model_saved_without_icls_share_still_predicts_what_its_run_did(tmp_path):
    config = small_config("mpfan", {"icl_share": 1.0}, keep_predictions=True)
    run(config, tmp_path)
    saved = torch.load(tmp_path / "model.pt")
    del saved["config"]["method"]["icl_share"]
    torch.save(saved, tmp_path / "model.pt")
    method = Classifier(tmp_path).method
    found = method.group.infer(method.icl.predict, task_of(config).test)[0]
    torch.testing.assert_close(method.group.infer(method.predict, task_of(config).test)[0], found)
    np.testing.assert_allclose(found, np.load(tmp_path / "predictions.npz")["probabilities"], 1e-5)


def test_only_mnist_to_svhn_varies_the_intensity_unless_asked():
    def share(source, target, **given):
        config = {"method": {"name": "mpfan"} | given, "data": {"source": source, "target": target}}
        return Config.model_validate(config).method.intensity_share

    assert [share("mnist", "svhn"), share("svhn", "mnist"), share("mnist", "usps")] == [1, 0, 0]
    assert share("mnist", "svhn", intensity_share=0.0) == 0

import math

import pytest
import torch

from tests.trainers.runs import run, tiny_config
from trainers.uda import trainer
from trainers.validators import scores

LN2 = math.log(2)
SURE_AND_VARIED = torch.eye(2).repeat(2, 1)
COLLAPSED = torch.tensor([[1.0, 0]] * 4)
UNSURE = torch.full((4, 2), 0.5)


@pytest.mark.parametrize(
    ("predictions", "entropy", "info_max", "bnm"),
    [
        (SURE_AND_VARIED, 0, LN2, 1),  # singular values √2 and √2, of at most √8
        (COLLAPSED, 0, 0, 2 / math.sqrt(8)),
        (UNSURE, LN2, 0, 0.5),
    ],
)
def test_scores_of_predictions(predictions, entropy, info_max, bnm):
    assert scores.entropy(predictions) == pytest.approx(entropy, abs=1e-6)
    assert scores.info_max(predictions) == pytest.approx(info_max, abs=1e-6)
    assert scores.bnm(predictions) == pytest.approx(bnm)


def test_snd_counts_neighbours_other_than_the_row_itself():
    assert scores.snd(COLLAPSED) == pytest.approx(math.log(3))
    assert scores.snd(SURE_AND_VARIED) == pytest.approx(0, abs=1e-5)
    # At this temperature a twin weighs 2 and each of the two strangers 1.
    assert scores.snd(SURE_AND_VARIED, temperature=1 / LN2) == pytest.approx(1.5 * LN2)


def test_class_ami_compares_predictions_with_clusters():
    agreeing = torch.tensor([[0.0], [9], [0.1], [9.1]])
    crossing = torch.tensor([[0.0], [0.1], [9], [9.1]])
    assert scores.class_ami(agreeing, SURE_AND_VARIED) == pytest.approx(1)
    # No information, where chance gives ln(2) in one case of three: (0 - 1/3) / (1 - 1/3).
    assert scores.class_ami(crossing, SURE_AND_VARIED) == pytest.approx(-0.5)
    assert scores.class_ami(torch.zeros(4, 1), COLLAPSED) == 0


def test_importance_weights_are_the_ratio_of_the_densities():
    places = torch.eye(2)
    source = places.repeat_interleave(torch.tensor([1600, 400]), 0)
    target = places.repeat_interleave(torch.tensor([400, 600]), 0)
    weights = scores.importance_weights(source, target, places)
    assert weights.tolist() == pytest.approx([0.4 / 0.8, 0.6 / 0.2], rel=0.02)


def test_weighted_scores():
    correct, weights = torch.tensor([True, True, False, False]), torch.tensor([1.0, 1, 1, 5])
    assert scores.weighted_accuracy(correct, weights) == 25
    # Weighted errors 0, 0, 1, 5: mean 1.5, covariance 3.5 with weights of mean 2 and variance 3.
    assert scores.dev_risk(correct, weights) == pytest.approx(1.5 - 3.5 / 3)
    assert scores.dev_risk(correct, torch.ones(4)) == 0.5


def test_a_run_reports_every_declared_validator_once_at_its_end(tiny_digits, tmp_path):
    *earlier, last = run(tiny_config(), tmp_path).curve
    assert all(math.isfinite(last[name]) for name in trainer.validators)
    assert earlier
    assert not any(step.keys() & trainer.validators for step in earlier)
    assert trainer.validators.keys() <= trainer.labels.keys()

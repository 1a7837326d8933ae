import math

import pytest
import torch

from trainers.losses.classification import cross_entropy
from trainers.losses.discrepancy import class_balance_loss, discrepancy_loss, feature_alignment_loss


def logits(*heads):
    """One run whose heads predict these rows of probabilities."""
    return torch.tensor(heads).log().unsqueeze(1)


def test_classification_is_a_mean_over_rows_and_a_sum_over_heads():
    heads = logits([[0.5, 0.5], [0.75, 0.25]], [[0.125, 0.875], [0.5, 0.5]])
    loss = cross_entropy(heads, torch.tensor([[0, 1]]))
    assert loss.item() == pytest.approx((1 + 2 + 3 + 1) * math.log(2) / 2)


def test_feature_alignment_pairs_rows_and_keeps_runs_apart():
    source = torch.tensor([[[1.0, 2], [3, 4]], [[0, 0], [0, 0]]])
    target = torch.tensor([[[3.0, 4], [1, 0]], [[1, 1], [1, 1]]])
    assert feature_alignment_loss(source, target).tolist() == [2.5, 1]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (torch.eye(4).tolist(), -1),
        ([[1.0, 0, 0, 0], [0, 1, 0, 0]], -0.5),
        ([[1.0, 0, 0, 0], [1, 0, 0, 0]], 0),
    ],
)
def test_class_balance_is_the_entropy_of_the_batch_mean(rows, expected):
    assert class_balance_loss(logits(rows, rows)).item() == pytest.approx(expected, abs=1e-6)


def test_class_balance_has_a_gradient_when_a_class_underflows():
    collapsed = torch.tensor([[[[500.0, -500.0]]]], requires_grad=True)
    class_balance_loss(collapsed).backward()
    assert collapsed.grad.isfinite().all()


def test_discrepancy_is_summed_over_pairs_of_heads():
    one, two, three = [[1.0, 0]], [[0.75, 0.25]], [[0.0, 1]]
    assert discrepancy_loss(logits(one, two)).item() == pytest.approx(0.25)
    assert discrepancy_loss(logits(one, two, three)).item() == pytest.approx(0.25 + 1 + 0.75)

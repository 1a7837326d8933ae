"""The adversarial and centroid losses, against values worked out on paper."""

import math

import pytest
import torch
from torch import tensor

from trainers.losses import adversarial, centroids
from trainers.losses.centroids import NO_CLASS, other_class, same_class

LN3 = math.log(3)  # the logit of 3/4


def scores(*values):
    return tensor(values).view(1, -1, 1)


def test_domain_and_fooling_losses():
    source, target = scores(LN3, 0.0), scores(LN3, -LN3)
    source_term = -(math.log(3 / 4) + math.log(1 / 2)) / 2
    target_term = -(math.log(1 / 4) + math.log(3 / 4)) / 2
    assert adversarial.domain_loss(source, target) == pytest.approx(source_term + target_term)
    assert adversarial.fooling_loss(scores(LN3)) == pytest.approx(-math.log(3 / 4))
    assert adversarial.domain_accuracy(scores(1.0, 2.0), target) == 0.75

    first_only = adversarial.domain_loss(source, target, tensor([[True, False]]))
    assert first_only == pytest.approx(source_term - math.log(1 / 4))
    assert adversarial.domain_loss(source, target, tensor([[False, False]])) == 0


def test_image_losses():
    assert adversarial.least_squares_loss(scores(0.0, 3.0), 1) == 2.5
    assert adversarial.cycle_loss(scores(1.0, -1.0), scores(0.5, 1.0)) == 1.25
    assert adversarial.coupling_loss(tensor([[[3.0, 4], [1, 0]]]), torch.zeros(1, 2, 2)) == 13


def test_gradient_reversal_changes_only_the_gradient():
    inputs = tensor([1.5, -2.0], requires_grad=True)
    outputs = adversarial.reversed_gradient(inputs, 0.25)
    outputs.backward(tensor([4.0, 8.0]))
    assert torch.equal(outputs, inputs)
    assert inputs.grad.tolist() == [-1, -2]


def test_schedules():
    assert [adversarial.ramp(0), adversarial.ramp(LN3 / 10)] == pytest.approx([0, 0.5])
    thresholds = centroids.threshold(tensor([0.8, LN3])).flatten().tolist()
    assert thresholds == pytest.approx([0.67997, 0.74], abs=1e-5)


def test_a_moving_centroid_ignores_left_out_rows_and_absent_classes():
    features = tensor([[[2.0], [4.0], [100.0]]])
    means, seen = centroids.class_means(features, tensor([[0, 0, NO_CLASS]]), classes=2)
    moved = centroids.moving_average(tensor([[[1.0], [5.0]]]), means, seen, 0.7)
    assert moved.flatten().tolist() == pytest.approx([0.7 + 0.3 * 3, 5])


def test_semantic_loss():
    source, target = tensor([[[1.0, 3], [9, 9]]]), torch.zeros(1, 2, 2)
    assert centroids.semantic_loss(source, target, tensor([[True, True]])) == (5 + 81) / 2
    assert centroids.semantic_loss(source, target, tensor([[True, False]])) == 5


def test_similarity_is_to_the_best_partition_of_the_rows_own_class():
    partitions, classes = tensor([[[0.0, 2], [3, 4], [1, 0]]]), tensor([[0, 0, 1]])
    same = same_class(tensor([[0, 2]]), classes)
    found = centroids.similarity(tensor([[[5.0, 0], [5, 0]]]), partitions, same)
    assert found.flatten().tolist() == pytest.approx([0.6, -1])


def test_centroid_loss_is_the_unsquared_distance_to_the_nearest_partition_of_the_class():
    source, classes = tensor([[[3.0, 4], [30, 40], [0, 1]]]), tensor([[0, 0, 1]])
    target = tensor([[[0.0, 0], [0, 1], [7, 7], [8, 8]]], requires_grad=True)
    same = same_class(tensor([[0, 1, 2, NO_CLASS]]), classes)
    loss = centroids.centroid_loss(target, source, same, torch.ones(1, 4)) * math.sqrt(2)
    assert loss.item() == pytest.approx((5 + 0) / 2)
    loss.backward()
    assert target.grad.flatten().tolist() == pytest.approx([-0.3, -0.4, 0, 0, 0, 0, 0, 0])


def test_a_partition_pulls_by_its_share_of_its_class():
    classes = tensor([[0, 0, 1, NO_CLASS]])
    shares = centroids.class_shares(tensor([[0, 0, 0, 1, 2, NO_CLASS]]), classes)
    assert shares.tolist() == [[0.75, 0.25, 1, 0]]
    target, source = tensor([[[4.0], [8], [12], [99]]]), tensor([[[0.0], [10]]])
    loss = centroids.centroid_loss(target, source, same_class(classes, tensor([[0, 1]])), shares)
    assert loss == ((0.75 * 4 + 0.25 * 8) + 2) / 2


@pytest.mark.parametrize(("margin", "expected"), [(0.3, 0), (0.5, 0.1), (1.0, 0.6 + 0.2)])
def test_contrastive_loss_sums_over_other_classes_at_unit_length(margin, expected):
    # From (1, 0), the squared distances at unit length are 0, 0.4, 0.8 and 0.
    source = tensor([[[2.0, 0], [4, 3], [3, 4], [1, 0]]])
    other = other_class(tensor([[0, NO_CLASS]]), tensor([[0, 1, 2, NO_CLASS]]))
    target = tensor([[[10.0, 0], [4, 3]]])
    loss = centroids.contrastive_loss(target, source, other, tensor([margin]))
    assert loss.item() == pytest.approx(expected, abs=1e-6)

"""Scores of a trained model that need no target labels. Predictions are [rows, classes].

Musgrave et al., 2022 ("Three New Validators and a Large-Scale Benchmark Ranking for Unsupervised
Domain Adaptation") compare them and introduce ClassAMI.
"""

import math
import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sweeper.trainer import Validator

_REWARDS_BALANCE = {
    "method.lambda_h": "It rewards predictions that spread evenly over the classes, which is what "
    "λ_h optimises, so it favours a large λ_h whether or not accuracy gains."
}
VALIDATORS = {
    "source_accuracy": Validator(mode="max"),
    "weighted_accuracy": Validator(mode="max"),
    "dev_risk": Validator(mode="min"),
    "entropy": Validator(mode="min"),
    "info_max": Validator(mode="max", caveats=_REWARDS_BALANCE),
    "bnm": Validator(mode="max", caveats=_REWARDS_BALANCE),
    "class_ami": Validator(mode="max"),
    "snd": Validator(mode="max"),
}


def entropy(predictions: Tensor) -> float:
    """Returns the mean entropy of the predictions, in nats (Morerio et al., 2018)."""
    return float(torch.special.entr(predictions).sum(1).mean())


def info_max(predictions: Tensor) -> float:
    """Returns the entropy of the mean prediction less the mean entropy (Shi and Sha, 2012)."""
    return entropy(predictions.mean(0, keepdim=True)) - entropy(predictions)


def bnm(predictions: Tensor) -> float:
    """Returns the nuclear norm (Cui et al., 2020), as a share of its upper bound."""
    bound = math.sqrt(len(predictions) * min(predictions.shape))
    return float(torch.linalg.matrix_norm(predictions.double(), "nuc")) / bound


def snd(predictions: Tensor, temperature: float = 0.05) -> float:
    """Returns the soft neighbourhood density (Saito et al., 2021)."""
    unit = F.normalize(predictions)
    return entropy((unit @ unit.T / temperature).fill_diagonal_(-math.inf).softmax(1))


def class_ami(features: Tensor, predictions: Tensor) -> float:
    """Returns the adjusted mutual information of the predicted classes and k-means clusters."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import adjusted_mutual_info_score

    predicted = predictions.argmax(1)
    if len(predicted.unique()) == 1:
        return 0.0  # with one cluster too, the score would count as perfect agreement
    k_means = KMeans(min(predictions.shape), n_init=1, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = k_means.fit_predict(features.numpy())
    return float(adjusted_mutual_info_score(predicted.numpy(), clusters))


def importance_weights(source: Tensor, target: Tensor, held_out: Tensor) -> Tensor:
    """Returns the target's density over the source's at `held_out`, by logistic regression."""
    from sklearn.linear_model import LogisticRegression

    domains = np.repeat([0, 1], [len(source), len(target)])
    # Unit length bounds the odds, and makes the penalty mean the same for every network.
    features = F.normalize(torch.cat([source, target]).double()).numpy()
    classifier = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, domains)
    return torch.from_numpy(
        classifier.decision_function(F.normalize(held_out.double()).numpy())
    ).exp()


def weighted_accuracy(correct: Tensor, weights: Tensor) -> float:
    """Returns the importance-weighted accuracy in percent (after Sugiyama et al., 2007)."""
    return float(100 * (weights * correct).sum() / weights.sum())


def dev_risk(correct: Tensor, weights: Tensor) -> float:
    """Returns the weighted error rate, with the weights as a control variate (You et al., 2019)."""
    errors = weights * ~correct
    (_, covariance), (_, variance) = torch.cov(torch.stack([errors, weights]), correction=0)
    slope = covariance / variance if variance > 1e-12 else 0.0
    return float(errors.mean() - slope * (weights.mean() - 1))

"""Applies the validators to a trained group, on a sample of each set of images."""

from collections.abc import Callable

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from trainers.data.images import Images
from trainers.data.subsets import sample_indices
from trainers.data.task import Labelled
from trainers.methods.base import Method
from trainers.validators import scores

SAMPLE = 1000


def validate(method: Method, held_out: Labelled | None) -> list[dict[str, float]]:
    """Returns each run's scores.

    The source too goes through the network that predicts for the target.
    """
    import sklearn.cluster  # noqa: F401 (its thread pools must be loaded to be limited)

    def outputs(function: Callable[[Tensor], Tensor], images: Images) -> Tensor:
        sample = images.subset(sample_indices(len(images), SAMPLE))
        return method.group.infer(function, sample).float().cpu()

    data = method.group.data
    seen = [outputs(method.predict, data.target), outputs(method.features, data.target)]
    if held_out:
        labels = held_out.labels.cpu()[sample_indices(len(held_out.labels), SAMPLE)]
        seen += [
            outputs(method.features, data.source),
            outputs(method.features, held_out.images),
            outputs(method.predict, held_out.images).argmax(-1) == labels,
        ]
    with threadpool_limits(torch.get_num_threads()):
        return [
            _scores(*own) if all(part.isfinite().all() for part in own) else {}
            for own in zip(*seen, strict=True)
        ]


def _scores(predictions: Tensor, features: Tensor, *from_source: Tensor) -> dict[str, float]:
    found = {
        "entropy": scores.entropy(predictions),
        "info_max": scores.info_max(predictions),
        "bnm": scores.bnm(predictions),
        "class_ami": scores.class_ami(features, predictions),
        "snd": scores.snd(predictions),
    }
    if not from_source:
        return found
    source, held_out, correct = from_source
    weights = scores.importance_weights(source, features, held_out)
    return found | {
        "source_accuracy": 100 * float(correct.double().mean()),
        "weighted_accuracy": scores.weighted_accuracy(correct, weights),
        "dev_risk": scores.dev_risk(correct, weights),
    }

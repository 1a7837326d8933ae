"""This trains a small classifier of digits. Replace the body with your own training."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier


def train(config: dict[str, Any], trial: Any) -> None:
    images, labels = load_digits(return_X_y=True)
    x, x_held_out, y, y_held_out = train_test_split(images / 16, labels, random_state=0)
    model = MLPClassifier(
        config["hidden"], learning_rate_init=config["lr"], random_state=trial.seed
    )
    for _ in range(config["epochs"]):
        model.partial_fit(x, y, classes=range(10))
        trial.report(loss=model.loss_, accuracy=model.score(x_held_out, y_held_out))

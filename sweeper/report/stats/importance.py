"""This estimates how much each searched parameter matters."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

TREES = 64


def importance(features: pd.DataFrame, target: np.ndarray) -> tuple[pd.Series, float]:
    """Returns each feature's share of the permutation importance (Breiman, 2001), and R².

    Both are measured on the points that each tree did not see, which scikit-learn's own
    `permutation_importance` cannot do. Where R² is near 0, the shares mean nothing.
    """
    values, (points, width) = features.to_numpy(), features.shape
    forest = RandomForestRegressor(TREES, oob_score=True, random_state=0).fit(values, target)
    random = np.random.default_rng(0)
    # The first error is with the features as they are, each other with one of them shuffled.
    errors = np.zeros(width + 1)
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(points), seen)
        if not len(unseen):
            continue
        versions = np.repeat(values[None, unseen], width + 1, axis=0)
        for column in range(width):
            versions[column + 1, :, column] = random.choice(values[:, column], len(unseen))
        predicted = tree.predict(versions.reshape(-1, width)).reshape(width + 1, -1)
        errors += ((predicted - target[unseen]) ** 2).mean(axis=1)
    gains = (errors[1:] - errors[0]).clip(min=0)
    return pd.Series(gains / (gains.sum() or 1), features.columns), forest.oob_score_

"""This finds the runs that stopped far short of the others, as when a pipeline hides a crash."""

import pandas as pd

SHORTEST_JUDGED = 4
SLACK = 1.3


def stopped_early(lengths: pd.Series, settings: pd.DataFrame, task: pd.Series) -> pd.Series:
    """A run is compared with those of its task that have the same settings of the length."""
    keys = [task, *(own for _, own in settings.items() if _sets_length(lengths, own))]
    usual = lengths.groupby(keys, dropna=False).transform("quantile", 0.75, interpolation="higher")
    return (usual >= SHORTEST_JUDGED) & (lengths <= usual / 2)


def _sets_length(lengths: pd.Series, values: pd.Series) -> bool:
    """Tells whether the length goes with a setting, as with epochs, or against it, as a batch's."""
    typical = lengths.groupby(values.where(values > 0)).max()
    setting = typical.index.to_numpy()
    if len(typical) < 2:
        return bool(len(typical) and values.isna().any() and abs(typical - setting).max() <= 1)
    # A run may report once more or less than its length says, as with a final test.
    return any(
        ((typical - 1) * factor).max() <= SLACK * ((typical + 1) * factor).min()
        and factor.max() > SLACK * factor.min()
        for factor in (setting, 1 / setting)
    )

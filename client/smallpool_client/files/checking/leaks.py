"""Spots a column that is too good to be true, such as a cancellation date."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.reading.origin import quote
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.families.registry import family_type
from smallpool_shared.inference.auc import auc
from smallpool_shared.schema.schema import Column, Target

_MIN_ROWS = 20
_MIN_CLASS = 5
_MIN_CATEGORY = 5
_MOST_ROWS = 20_000
_SUSPICIOUS = 0.98


def gives_away(
    column: Column, values: FloatsWithBlanks, target: Target, y: FloatsWithBlanks
) -> bool:
    """Alone, it ranks some class with an AUC of 0.98, or a number with a correlation of 0.995."""
    known = np.flatnonzero(~np.isnan(y))
    known = known[:: len(known) // _MOST_ROWS + 1]
    if len(known) < _MIN_ROWS:
        return False
    # Being blank can give the outcome away too, so blanks rank together, below every value.
    x, y = pd.Series(values[known]).fillna(-np.inf), y[known]
    if family_type(target.task).is_numeric():
        varies = column.type == "number" and x.nunique() > 1 and np.ptp(y) > 0
        return bool(varies and abs(x.rank().corr(pd.Series(y).rank())) >= 0.995)
    for label in range(len(target.labels)):
        holds = y == label
        if min(holds.sum(), (~holds).sum()) >= _MIN_CLASS:
            scores = _rates(x, holds) if column.type == "category" else x
            found = auc(np.asarray(scores, dtype=np.float64), holds.astype(float))
            if max(found, 1 - found) >= _SUSPICIOUS:
                return True
    return False


def leak_warning(name: str) -> str:
    return (
        f"{quote(name)} gives away the outcome almost perfectly. If it is only filled in or "
        "changed once the outcome is known, remove it: it will not help with new customers."
    )


def _rates(categories: pd.Series, holds: NDArray[np.bool_]) -> pd.Series:
    """Each row's category's rate. Small categories are pure by chance, so they share one rate."""
    is_large = categories.groupby(categories).transform("size") >= _MIN_CATEGORY
    return pd.Series(holds).groupby(categories.where(is_large, np.inf)).transform("mean")

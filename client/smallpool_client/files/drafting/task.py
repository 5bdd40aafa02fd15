"""The kind of outcome, decided from the table's values and never from a name."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.schema.schema import Task

_MOST_CODES = 10
_FALSE_ALARMS = 0.02


def task_of_numbers(y: FloatsWithBlanks, features: Iterable[FloatsWithBlanks], plain: bool) -> Task:
    """
    For a target of three or more different numbers, beside `features` (n,) that are read only if
    needed. With `plain`, a number is a regression whatever its shape.
    """
    known = y[~np.isnan(y)]
    values, rows = np.unique(known, return_counts=True)
    if len(values) <= min(_MOST_CODES, len(known) / 3) and not np.any(values % 1):
        # A count thins out towards its largest value. Codes can be anything.
        has_tail = rows[-1] < rows.mean() / 5
        if values[0] < 0 or (not has_tail and _is_unordered(y, values, list(features))):
            return "multiclass"
    suited = (task for task in FAMILIES if not plain and family_type(task).suits(known))
    return next(suited, "regression")


def task_with_exposure(y: FloatsWithBlanks) -> Task:
    """The first kind that has an exposure and can give these outcomes, or else the last."""
    tasks = [task for task in FAMILIES if family_type(task).takes_exposure]
    return next((task for task in tasks if not family_type(task).impossible(y).any()), tasks[-1])


def _is_unordered(y: FloatsWithBlanks, values: Floats, features: list[FloatsWithBlanks]) -> bool:
    """
    Whatever makes 2 likelier than 1 makes 1 likelier than 0, if they count. So they are codes if
    some feature is clearly higher, or lower, at one value than at both a smaller and a larger one.
    """
    needed = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(len(features) * (len(values) - 2), 1))
    for x in features:
        holds = np.equal.outer(values, y) & ~np.isnan(x)
        known, rows = x[holds.any(axis=0)], holds.sum(axis=1)
        if rows.min() == 0 or not np.ptp(known):
            continue
        means = holds @ np.nan_to_num((x - known.mean()) / known.std()) / rows
        z = np.subtract.outer(means, means) / np.sqrt(np.add.outer(1 / rows, 1 / rows))
        for signed in (z, -z):
            if (
                np.minimum(np.tril(signed).max(axis=1), np.triu(signed).max(axis=1)) > needed
            ).any():
                return True
    return False

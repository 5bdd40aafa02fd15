"""From scikit-learn's X to the table that a network takes."""

from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.words import squash
from smallpool_shared.settings import MIN_MEMBERS


def as_table(estimator: BaseEstimator, X: Any, *, reset: bool) -> pd.DataFrame:
    """Columns keep the names that they had in `fit`, or else are x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        # With a column of businesses, an array may well hold text.
        dtype = "numeric" if estimator.business is None else None
        X = validate_data(estimator, X, reset=reset, dtype=dtype, ensure_all_finite="allow-nan")
    names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
    return pd.DataFrame(X).set_axis(list(names), axis=1).reset_index(drop=True).infer_objects()


def column_name(table: pd.DataFrame, column: object, parameter: str) -> str:
    if isinstance(column, str):
        return column
    width = table.shape[1]
    if isinstance(column, int | np.integer) and -width <= column < width:
        return str(table.columns[int(column)])
    raise SmallpoolError(
        f"`{parameter}` is the name or position of one of X's {width} columns, not {column!r}."
    )


def free_name(name: str, table: pd.DataFrame) -> str:
    taken = set(map(squash, table.columns))
    return next(own for k in count() if squash(own := f"{name} {k}" if k else name) not in taken)


def dealt(strata: np.ndarray, seed: int) -> np.ndarray:
    """Members 0, 1, 2 for the rows: at random, but with an even share of each stratum."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    members = np.empty(len(strata), dtype=np.intp)
    members[np.lexsort((shuffled, strata))] = np.arange(len(strata)) % MIN_MEMBERS
    return members

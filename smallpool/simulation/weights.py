"""Sample weights: a row of weight w counts as w rows."""

import numpy as np
from numpy.typing import ArrayLike

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import Settings


def checked_weights(given: ArrayLike, rows: int) -> Floats:
    try:
        weight = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise SmallpoolError("Sample weights must be numbers.") from None
    if weight.shape != (rows,):
        raise SmallpoolError(
            f"Give one sample weight for each of the {rows:,} rows, not shape {weight.shape}."
        )
    if not np.all(np.isfinite(weight) & (weight >= 0)) or not weight.any():
        raise SmallpoolError("Sample weights must be finite, not negative, and not all zero.")
    return weight


def weighted(rows: Rows, given: ArrayLike, settings: Settings) -> Rows:
    """Under noise a member clips a weight to 1, so there the heaviest row is made to count as 1."""
    weight = checked_weights(given, len(rows))
    if settings.epsilon is not None:
        weight /= weight[~np.isnan(rows.y)].max(initial=1.0)
    return rows.model_copy(update={"weight": weight})

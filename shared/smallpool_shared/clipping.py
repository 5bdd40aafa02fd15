"""Clipping, which bounds what one row adds to a sum."""

import numpy as np

from smallpool_shared.arrays import Floats


def clip_rows(x: Floats) -> Floats:
    """Each row of x (n, p), scaled down to length 1 if it is longer."""
    x = np.clip(np.nan_to_num(x), -1e100, 1e100)
    clipped: Floats = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1)
    return clipped

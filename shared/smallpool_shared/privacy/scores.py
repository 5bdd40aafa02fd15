"""Each row's pull on the coefficients, bounded without biasing the estimate."""

from typing import NamedTuple

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.likelihoods.base import Likelihood
from smallpool_shared.likelihoods.normal import Normal


class Residuals(NamedTuple):
    """
    values (n, K) with |values_i| <= 1, and slopes (n, K) with |slopes_i| <= 1: how fast each value
    is expected to fall as its score rises, times `slope_unit`.
    """

    values: Floats
    slopes: Floats


def shortened(x: Floats) -> Floats:
    """Each row of x (n, p), scaled down to length 1 if it is longer."""
    x = np.clip(np.nan_to_num(x), -1e100, 1e100)
    short: Floats = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1)
    return short


def slope_unit(likelihood: Likelihood, reach: float) -> float:
    return reach if isinstance(likelihood, Normal) else 2.0


def bounded_residuals(likelihood: Likelihood, y: Floats, f: Floats, reach: float) -> Residuals:
    """
    A number's residual is cut off at `reach` (Huber's estimator). Cutting off a class's residual
    would shrink rare classes, so it is divided by the longest that any label could have given.
    That divisor does not depend on y, so the residual still has mean zero under the true model.
    """
    residual, curvature = likelihood.derivatives(y, f)
    if isinstance(likelihood, Normal):
        return Residuals(shortened(residual / reach), (np.abs(residual) < reach).astype(float))
    labels = range(max(likelihood.blocks, 2))
    possible = [likelihood.derivatives(np.full(len(y), float(k)), f)[0] for k in labels]
    longest = np.linalg.norm(possible, axis=2).max(axis=0)[:, None]
    return Residuals(shortened(residual / longest), shortened(2 * curvature / longest))

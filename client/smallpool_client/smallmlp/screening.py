"""Which columns are worth a network's attention. A few hundred rows cannot teach it that alone."""

import numpy as np

from smallpool_shared.arrays import Floats

_MAX_PAIRED = 200  # columns tried in pairs, which bounds the cost on wide tables


def relevance(x: Floats, errors: Floats) -> Floats:
    """For each column, the best evidence that a term made from it explains the errors.

    `x` is (n, p), standardised, and `errors` is (n, K). The terms are a column, four waves of it,
    and the products of two of the columns or their slow cosines, which are bumps in the middle.
    A term t scores z^2 - 2 log(terms of its sort), with z = sum(e t) / sqrt(sum(e^2 t^2)): about
    zero for the best of them in pure noise.
    """
    x, errors = x.astype(np.float32), (errors - errors.mean(axis=0)).astype(np.float32)
    terms = np.stack([x, np.cos(1.5 * x), np.cos(3 * x), np.sin(1.5 * x), np.sin(3 * x)])
    terms -= terms.mean(axis=1, keepdims=True)
    single = _z_squared(errors.T @ terms, errors.T**2 @ terms**2).max(axis=(0, 1))
    best: Floats = single.astype(float) - 2 * np.log(len(terms) * x.shape[1])

    paired = np.argsort(-best, kind="stable")[:_MAX_PAIRED]
    count = len(paired)
    factors = np.hstack([x[:, paired], terms[1][:, paired]])
    penalty = np.full((2 * count, 2 * count), 2 * np.log(1.5 * count**2 + 1))
    penalty[:count, :count] = 2 * np.log(count**2 / 2 + 1)
    for error in errors.T:
        weighted = factors * error[:, None]
        pairs = _z_squared(weighted.T @ factors, weighted.T**2 @ factors**2) - penalty
        best[paired] = np.maximum(best[paired], pairs.reshape(2, count, -1).max(axis=(0, 2)))
    return best


def _z_squared(total: Floats, variance: Floats) -> Floats:
    return total**2 / (variance + 1e-6)

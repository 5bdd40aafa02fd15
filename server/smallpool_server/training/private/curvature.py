"""How features are whitened before clipping, and what noisy sums say of their covariance."""

import math

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import plus_diagonal, unpack
from smallpool_shared.queries.noisy_fit import entry_weights

# What clipping leaves of a usual row. Most rows are clipped, so little of the norm goes unused.
RADIUS = 0.75

_EXPLORATION = 0.6  # prior variances are doubtful, so weak directions get more than their due
_FLOOR = 0.3


def preconditioner(covariance: Floats, prior: Floats, noise: float, scatter: float) -> Floats:
    """
    S = (C + v diag(1 / prior))^-1/2, scaled so that a usual row has length 1 / RADIUS. Directions
    whose effects can be measured to within their prior share the norm evenly, and the others get
    little. v = noise d + scatter is a measurement's variance, when d directions share the norm.
    """
    directions, variance = 10.0, covariance.diagonal()
    for _ in range(8):
        ridge = _EXPLORATION * (noise * directions + scatter) / prior
        directions = max(0.6 * float((variance / (variance + ridge)).sum()), 2)
    values, vectors = np.linalg.eigh(plus_diagonal(covariance, ridge))
    root: Floats = (vectors / np.sqrt(np.maximum(values, 1e-9))) @ vectors.T
    return root / (RADIUS * math.sqrt(np.sum(root @ covariance * root)))


def corrected(covariance: Floats, root: Floats, products: Floats, noise: float) -> Floats:
    """
    The covariance C (p, p), given the packed mean `products` of clipped rows z = S x.

    Noise of deviation s in each entry spreads the eigenvalues of (products - S C S) out to
    e = 2 s sqrt(p). One at w beyond that edge comes from a true one at sqrt(w^2 - e^2) (Gavish and
    Donoho 2017), and the rest are shrunk together. A floor keeps steps short where noise hides all.
    """
    width, sd = len(root), noise / math.sqrt(2)
    measured = unpack(products / entry_weights(width), width)
    expected = root @ covariance @ root
    shrinkage = 0.9 / np.trace(expected)  # by clipping, which leaves most rows at length 1
    expected *= shrinkage
    values, vectors = np.linalg.eigh(measured - expected)
    edge = 2 * sd * math.sqrt(width)
    is_spike = np.abs(values) > 1.02 * edge
    spikes = is_spike * np.sign(values) * np.sqrt(np.maximum(values**2 - edge**2, 0))
    signal = max(values @ values - spikes @ spikes - (width * sd) ** 2, 0)
    trusted = min(signal / max((values[~is_spike] ** 2).sum(), 1e-300), 1)
    estimate = expected + (vectors * np.where(is_spike, spikes, trusted * values)) @ vectors.T

    values, vectors = np.linalg.eigh(estimate)
    floor = _FLOOR * np.minimum(2 * np.einsum("ij,ij->j", vectors, expected @ vectors), edge)
    half = np.linalg.solve(root, vectors * np.sqrt(np.maximum(values, np.maximum(floor, 0))))
    result: Floats = half @ half.T / shrinkage
    return result


def secant_update(
    curvature: Floats, root: Floats, step: Floats, change: Floats, noise: float
) -> Floats:
    """
    The BFGS update of C (p, p), after a `step` (p,) that lowered the gradient by `change`, which
    should be S C step. Only what noise cannot explain is believed, so this acts on large networks,
    whose full Newton steps would otherwise overshoot where C is wrong.
    """
    expected = curvature @ step
    error, bend = change - root @ expected, float(step @ expected)
    chance = noise**2 * (len(step) + 2 * math.sqrt(2 * len(step)))
    if bend < 1e-12 or error @ error <= chance:
        return curvature
    surprise = (1 - chance / (error @ error)) * np.linalg.solve(root, error)
    # Powell's damping keeps C positive definite.
    found = expected + surprise * min(1, bend / 2 / max(-float(step @ surprise), 1e-300))
    updated: Floats = (
        curvature + np.outer(found, found) / (step @ found) - np.outer(expected, expected) / bend
    )
    return updated

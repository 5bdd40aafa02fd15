"""
Epsilon, its cost in zero-concentrated privacy (rho), and the noise that a cost buys, from OpenDP.

Costs add up, also when each is chosen after seeing earlier totals and differs from row to row
(Feldman and Zrnic 2021, "Individual privacy accounting via a Renyi filter"). A row whose part in
an answer is scaled by w pays w^2 of its cost.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from smallpool_shared.arrays import Integers
from smallpool_shared.privacy.policy import DELTA


@lru_cache(maxsize=256)
def epsilon_of(rho: float) -> float:
    """The epsilon, at DELTA, of a total cost rho."""
    from opendp.combinators import make_fix_delta, make_zCDP_to_approxDP

    converted = make_fix_delta(make_zCDP_to_approxDP(_gaussian(1.0)), DELTA)
    return max(float(converted.map(math.sqrt(2 * rho))[0]), 0.0) if rho > 0 else 0.0


@lru_cache(maxsize=256)
def rho_of(epsilon: float) -> float:
    """The largest cost, to one part in 10,000, that stays within (epsilon, DELTA)."""
    low, high = 1e-9, epsilon + 1.0
    while high > low * 1.0001:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if epsilon_of(middle) <= epsilon else (low, middle)
    return low


def noise_scale(sensitivity: float, rho: float) -> float:
    """The standard deviation at which a sum of this L2 sensitivity costs rho."""
    return sensitivity / math.sqrt(2 * rho)


def with_noise(values: Integers, scale: float) -> Integers:
    """Adds exact discrete Gaussian noise, drawn from the system's secure generator."""
    return np.array(_gaussian(scale)(values), dtype=np.int64)


@lru_cache(maxsize=16)
def _gaussian(scale: float) -> Any:
    # Imported here so that a network without epsilon never loads OpenDP.
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="f64"), scale)

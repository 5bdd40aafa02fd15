"""The posterior of the population mean mu, from the members' total factor."""

from typing import NamedTuple

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import inverse_root, plus_diagonal, unpack
from smallpool_shared.sums.query import expect

INTERCEPT_VARIANCE = 5.0**2


class MeanPrior(NamedTuple):
    """Independent normals for mu, the same in each block: mean (p,) and variance (p,)."""

    mean: Floats
    variance: Floats

    @classmethod
    def vague(cls, width: int) -> "MeanPrior":
        return cls(np.zeros(width), np.append(INTERCEPT_VARIANCE, np.ones(width - 1)))


class Evidence(NamedTuple):
    """The total factor exp(h' mu - mu' P mu / 2): P (K, p, p) and h (K, p)."""

    precision: Floats
    shift: Floats

    @classmethod
    def unpacked(cls, packed: Floats, shift: Floats) -> "Evidence":
        return cls(np.array([unpack(block, shift.shape[1]) for block in packed]), shift)


class MeanPosterior(NamedTuple):
    mean: Floats  # (K, p)
    variance: Floats  # (K, p)
    precision: Floats  # (K, p, p)
    log_evidence: float


def combine(prior: MeanPrior, evidence: Evidence) -> MeanPosterior:
    """
    With prior N(m, diag(v)), Q = P + diag(1 / v) and b = h + m / v, mu ~ N(Q^-1 b, Q^-1) and

        log evidence = (b' Q^-1 b - log|Q| - sum(m^2 / v + log v)) / 2
    """
    precisions = np.array([plus_diagonal(p, 1 / prior.variance) for p in evidence.precision])
    constant = (prior.mean**2 / prior.variance + np.log(prior.variance)).sum()
    means, variances, log_evidence = [], [], 0.0
    for precision, shift in zip(precisions, evidence.shift, strict=True):
        try:
            root = inverse_root(precision)
        except np.linalg.LinAlgError:
            expect(False, "curvature")
        whitened = root @ (shift + prior.mean / prior.variance)
        means.append(whitened @ root)
        variances.append(np.einsum("ij,ij->j", root, root))
        log_evidence += (whitened @ whitened - constant) / 2 + np.log(root.diagonal()).sum()
    return MeanPosterior(np.array(means), np.array(variances), precisions, log_evidence)

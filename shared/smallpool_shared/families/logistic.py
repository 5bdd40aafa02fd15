"""Yes or no: P(y = 1) = 1 / (1 + exp(-f))."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.base import matched_sites
from smallpool_shared.families.labels import Labels
from smallpool_shared.families.values import (
    Observations,
    Scores,
    Sites,
)

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_WIDE = 6.0
_NOISE = np.linspace(-24, 24, 41)
_LOG_NOISE_WEIGHTS = -2 * np.log(np.cosh(_NOISE / 2)) - np.log((np.cosh(_NOISE / 2) ** -2).sum())


def sigmoid(f: Floats) -> Floats:
    event: Floats = 1 / (1 + np.exp(-np.maximum(f, -300.0)))
    return event


@dataclass(frozen=True)
class Logistic(Labels):
    labels: tuple[str, ...] = ("0", "1")

    label_counts = range(2, 3)
    takes_prior = True

    def null_scores(self, label_shares: Floats | tuple[float, ...]) -> Floats:
        return np.diff(np.log(label_shares))

    def first_sites(self, observed: Observations) -> Sites:
        y, weights = observed.y, observed.weights
        rate = (weights @ y + 1) / (weights.sum() + 2)
        precision = np.full((len(y), 1), rate * (1 - rate))
        return Sites(precision, precision * np.log(rate / (1 - rate)) + y[:, None] - rate)

    def better_sites(self, observed: Observations, cavity: Scores, sites: Sites) -> Sites:
        sign = 2 * observed.y[:, None] - 1
        _, slope, curvature = _averaged(sign * cavity.mean, cavity.variance)
        return matched_sites(cavity, sign * slope[:, None], curvature[:, None])

    def expected(self, scores: Scores, exposure: FloatsWithBlanks | None = None) -> Floats:
        event = np.minimum(_averaged(*scores)[0], 1)
        return np.column_stack([1 - event, event])

    def expected_at(self, f: Floats) -> Floats:
        return sigmoid(f * np.array([-1.0, 1.0]))

    def inverse_link(self, f: Floats, exposure: FloatsWithBlanks | None = None) -> Floats:
        return sigmoid(f)

    def loss_at(self, observed: Observations, f: Floats) -> Floats:
        losses: Floats = np.logaddexp(0, (1 - 2 * observed.y) * f[:, 0])
        return losses

    def derivatives(self, observed: Observations, f: Floats) -> tuple[Floats, Floats]:
        event = sigmoid(f)
        return observed.y[:, None] - event, event * (1 - event)

    def focus(self, expected: Floats) -> Integers:
        return np.ones(len(expected), dtype=np.int64)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        step = np.where(np.abs(end - start) < 1e-6, 1e-6, end - start)
        secant: Floats = (sigmoid(start + step) - sigmoid(start)) / step
        return np.where(which[:, None] == 1, secant, -secant)


def _averaged(mean: Floats, variance: Floats) -> Floats:
    """
    Rows Z, d log Z / dm and -d2 log Z / dm2, for Z = E[q], q = sigmoid(f) and f ~ N(m, v), each of
    shape (n, 1). By Gauss-Hermite quadrature: Z' = E[q - q^2] and Z'' = E[q - 3 q^2 + 2 q^3].
    """
    q = sigmoid(mean + np.sqrt(variance) * _NODES)
    squared = q * q
    z = q @ _WEIGHTS
    second, third = squared @ _WEIGHTS / z, (squared * q) @ _WEIGHTS / z
    results = np.array([z, 1 - second, second + second**2 - 2 * third])
    if (is_wide := variance[:, 0] > _WIDE).any():
        results[:, is_wide] = _averaged_wide(mean[is_wide, 0], variance[is_wide, 0])
    return results


def _averaged_wide(mean: Floats, variance: Floats) -> Floats:
    """
    Under a wide belief the sigmoid is a step that falls between the nodes. So integrate over the
    logistic noise L instead: Z = E[Phi((m - L) / sqrt(v))]. Far in the lower tail, use
    Z(m) = exp(m + v / 2) Z(-m - v).
    """
    is_far = mean < -variance / 2
    sd = np.sqrt(variance)
    u = (np.where(is_far, -mean - variance, mean)[:, None] - _NOISE) / sd[:, None]
    log_terms = log_ndtr(u) + _LOG_NOISE_WEIGHTS
    top = log_terms.max(axis=1)
    log_z = top + np.log(np.exp(log_terms - top[:, None]).sum(axis=1))
    density = np.exp(_LOG_NOISE_WEIGHTS - u * u / 2 - log_z[:, None]) / np.sqrt(2 * np.pi)
    slope = density.sum(axis=1) / sd
    curvature = slope**2 + (u * density).sum(axis=1) / variance
    z = np.exp(log_z + np.minimum(mean + variance / 2, 0))
    return np.array([z, np.where(is_far, 1 - slope, slope), curvature])

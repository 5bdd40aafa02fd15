"""Yes or no: P(y = 1) = 1 / (1 + exp(-f))."""

import numpy as np

from smallpool_shared.likelihoods.base import Likelihood, Scores, Sites, matched_sites
from smallpool_shared.wire.records import Floats, Integers

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def sigmoid(f: Floats) -> Floats:
    event: Floats = 1 / (1 + np.exp(-np.maximum(f, -300.0)))
    return event


class Logistic(Likelihood):
    blocks = 1

    def first_sites(self, y: Floats) -> Sites:
        rate = (y.sum() + 1) / (len(y) + 2)
        precision = np.full((len(y), 1), rate * (1 - rate))
        return Sites(precision, precision * np.log(rate / (1 - rate)) + y[:, None] - rate)

    def better_sites(self, y: Floats, cavity: Scores, sites: Sites) -> Sites:
        """With q = sigmoid(+-f): Z = E[q], Z' = +-E[q - q^2], Z'' = E[q - 3 q^2 + 2 q^3]."""
        sign = 2 * y[:, None] - 1
        q = sigmoid(sign * cavity.mean + np.sqrt(cavity.variance) * _NODES)
        squared = q * q
        z = q @ _WEIGHTS
        second, third = squared @ _WEIGHTS / z, (squared * q) @ _WEIGHTS / z
        curvature = second + second**2 - 2 * third
        return matched_sites(cavity, sign * (1 - second)[:, None], curvature[:, None])

    def expected(self, scores: Scores) -> Floats:
        event = np.minimum(sigmoid(scores.mean + np.sqrt(scores.variance) * _NODES) @ _WEIGHTS, 1)
        return np.column_stack([1 - event, event])

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats]:
        event = sigmoid(f)
        return y[:, None] - event, event * (1 - event)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        step = np.where(np.abs(end - start) < 1e-6, 1e-6, end - start)
        secant: Floats = (sigmoid(start + step) - sigmoid(start)) / step
        return np.where(which[:, None] == 1, secant, -secant)

"""One of K classes: P(y = k) is proportional to exp(f_k), with a block of coefficients each."""

from functools import cached_property

import numpy as np

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.likelihoods.base import Likelihood, Scores, Sites, matched_sites

_PAIRS = 32
_PATH, _PATH_WEIGHTS = np.polynomial.legendre.leggauss(12)


def softmax(f: Floats) -> Floats:
    powers = np.exp(np.maximum(f - f.max(axis=-1, keepdims=True), -300.0))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


class Softmax(Likelihood):
    # Blocks are updated side by side, and two rival classes would each correct the same error.
    step = 0.7

    def __init__(self, classes: int) -> None:
        self.blocks = classes

    @cached_property
    def _points(self) -> Floats:
        """Fixed points (K, S) whose mean and covariance are exactly those of N(0, I)."""
        draws = np.random.RandomState(0).standard_normal((_PAIRS, self.blocks))
        whitened = np.linalg.qr(draws).Q.T * np.sqrt(_PAIRS)
        return np.hstack([whitened, -whitened])

    def _at_points(self, scores: Scores) -> tuple[Floats, Floats]:
        """
        Probabilities (n, K, S) and their temperature T (n, 1). Under a wide belief the softmax is
        a step that few points cannot trace. So variance w that all classes share is traded for
        softmax(f / T) with T^2 = 1 + 6 w / pi^2, whose Gumbel noise has as much more variance.
        """
        shared = 0.75 * np.maximum(scores.variance.min(axis=1, keepdims=True) - 1, 0)
        temperature = np.sqrt(1 + 6 * shared / np.pi**2)
        spread = np.sqrt(scores.variance - shared) / temperature
        centre = (scores.mean - scores.mean.max(axis=1, keepdims=True)) / temperature
        # In place and class by class: this is most of the time that many classes take.
        p = spread.T[:, :, None] * self._points[:, None]
        p += centre.T[:, :, None]
        np.exp(p.clip(-300, 300, out=p), out=p)
        p /= p.sum(axis=0)
        return p.swapaxes(0, 1), temperature

    def _indicators(self, y: Floats) -> Floats:
        return np.eye(self.blocks)[y.astype(np.intp)]

    def first_sites(self, y: Floats) -> Sites:
        chosen = self._indicators(y)
        rate = (chosen.sum(axis=0) + 1) / (len(y) + self.blocks)
        precision = np.tile(rate * (1 - rate), (len(y), 1))
        return Sites(precision, precision * (np.log(rate) - np.log(rate).mean()) + chosen - rate)

    def better_sites(self, y: Floats, cavity: Scores, sites: Sites) -> Sites:
        """Under cavity times likelihood: g = y - E[p] and c = E[p (1 - p)] - Var[p]."""
        p, temperature = self._at_points(cavity)
        weights = p[np.arange(len(y)), y.astype(np.intp)][:, :, None]
        weights = weights / weights.sum(axis=1, keepdims=True)
        first, second = (p @ weights)[..., 0], ((p * p) @ weights)[..., 0]
        # Few points can put the variance too high for a very surprising row.
        curvature = np.maximum(first + first**2 - 2 * second, (first - second) / 4)
        slope = (self._indicators(y) - first) / temperature
        return matched_sites(cavity, slope, curvature / temperature**2)

    def expected(self, scores: Scores) -> Floats:
        probabilities: Floats = self._at_points(scores)[0].mean(axis=2)
        return probabilities

    def loss_at(self, y: Floats, f: Floats) -> Floats:
        losses: Floats = -np.log(softmax(f)[np.arange(len(y)), y.astype(np.intp)])
        return losses

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats]:
        p = softmax(f)
        return self._indicators(y) - p, p * (1 - p)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        chosen, total = np.eye(self.blocks)[which], np.zeros_like(end)
        for position, weight in zip((_PATH + 1) / 2, _PATH_WEIGHTS / 2, strict=True):
            p = softmax(start + position * (end - start))
            total += weight * (p * chosen).sum(axis=1, keepdims=True) * (chosen - p)
        return total

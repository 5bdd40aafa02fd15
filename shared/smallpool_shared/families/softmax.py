"""One of K classes: P(y = k) is proportional to exp(f_k), with a block of coefficients each."""

import sys
from functools import cache

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.base import matched_sites
from smallpool_shared.families.labels import Labels
from smallpool_shared.families.values import (
    Observations,
    Scores,
    Sites,
)

_PAIRS = 32
_PATH, _PATH_WEIGHTS = np.polynomial.legendre.leggauss(12)


def softmax(f: Floats) -> Floats:
    powers = np.exp(np.maximum(f - f.max(axis=-1, keepdims=True), -300.0))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


@cache
def _points(blocks: int) -> Floats:
    """Fixed points (K, S) whose mean and covariance are exactly those of N(0, I)."""
    draws = np.random.RandomState(0).standard_normal((_PAIRS, blocks))
    whitened = np.linalg.qr(draws).Q.T * np.sqrt(_PAIRS)
    return np.hstack([whitened, -whitened])


class Softmax(Labels):
    label_counts = range(2, sys.maxsize)
    # Blocks are updated side by side, and two rival classes would each correct the same error.
    step = 0.7

    @property
    def blocks(self) -> int:
        return len(self.labels)

    def null_scores(self, label_shares: Floats | tuple[float, ...]) -> Floats:
        logs: Floats = np.log(label_shares)
        return logs - float(logs.mean())

    def _at_points(self, scores: Scores) -> tuple[Floats, Floats]:
        """
        Probabilities (n, K, S) and their temperature T (n, 1). Under a wide belief the softmax is
        a step that few points cannot trace. So variance w that all classes share is traded for
        softmax(f / T) with T^2 = 1 + 6 w / pi^2, whose Gumbel noise has as much more variance.
        """
        shared = 0.75 * np.maximum(scores.variance.min(axis=1, keepdims=True) - 1, 0)
        temperature = np.sqrt(1 + 6 * shared / np.pi**2)
        sd = np.sqrt(scores.variance - shared) / temperature
        centre = (scores.mean - scores.mean.max(axis=1, keepdims=True)) / temperature
        # In place and class by class: this is most of the time that many classes take.
        p = sd.T[:, :, None] * _points(self.blocks)[:, None]
        p += centre.T[:, :, None]
        np.exp(p.clip(-300, 300, out=p), out=p)
        p /= p.sum(axis=0)
        return p.swapaxes(0, 1), temperature

    def _indicators(self, y: Floats) -> Floats:
        return np.eye(self.blocks)[y.astype(np.intp)]

    def first_sites(self, observed: Observations) -> Sites:
        chosen, weights = self._indicators(observed.y), observed.weights
        rate = (weights @ chosen + 1) / (weights.sum() + self.blocks)
        precision = np.tile(rate * (1 - rate), (len(chosen), 1))
        return Sites(precision, precision * (np.log(rate) - np.log(rate).mean()) + chosen - rate)

    def better_sites(self, observed: Observations, cavity: Scores, sites: Sites) -> Sites:
        """Under cavity times likelihood: g = y - E[p] and c = E[p (1 - p)] - Var[p]."""
        y = observed.y
        p, temperature = self._at_points(cavity)
        weights = p[np.arange(len(y)), y.astype(np.intp)][:, :, None]
        weights = weights / weights.sum(axis=1, keepdims=True)
        first, second = (p @ weights)[..., 0], ((p * p) @ weights)[..., 0]
        # Few points can put the variance too high for a very surprising row.
        curvature = np.maximum(first + first**2 - 2 * second, (first - second) / 4)
        slope = (self._indicators(y) - first) / temperature
        return matched_sites(cavity, slope, curvature / temperature**2)

    def expected(self, scores: Scores, exposure: FloatsWithBlanks | None = None) -> Floats:
        probabilities: Floats = self._at_points(scores)[0].mean(axis=2)
        return probabilities

    def expected_at(self, f: Floats) -> Floats:
        return softmax(f)

    def loss_at(self, observed: Observations, f: Floats) -> Floats:
        return self.loss_of(observed.y, softmax(f))

    def derivatives(self, observed: Observations, f: Floats) -> tuple[Floats, Floats]:
        p = softmax(f)
        return self._indicators(observed.y) - p, p * (1 - p)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        chosen, total = np.eye(self.blocks)[which], np.zeros_like(end)
        for position, weight in zip((_PATH + 1) / 2, _PATH_WEIGHTS / 2, strict=True):
            p = softmax(start + position * (end - start))
            total += weight * (p * chosen).sum(axis=1, keepdims=True) * (chosen - p)
        return total

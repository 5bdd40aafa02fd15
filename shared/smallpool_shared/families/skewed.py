"""A distribution from zero upwards, with a given mean and variance."""

from abc import abstractmethod

import numpy as np
from scipy.special import ndtr, ndtri

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.numbers import NumberPredictive
from smallpool_shared.families.region import Interval

_TAIL = 0.01


class SkewedPredictive(NumberPredictive):
    """
    Nonconformity is the normal score of the smaller tail at y, so an interval leaves the same
    probability on each side, as far as the weight on single values such as zero allows.
    """

    @abstractmethod
    def at_most(self, y: Floats) -> Floats:
        """P(Y <= y)."""

    @abstractmethod
    def at_least(self, y: Floats) -> Floats:
        """P(Y >= y)."""

    @abstractmethod
    def upper(self, tail: float) -> FloatsWithBlanks:
        """The greatest y with P(Y >= y) >= tail, for a tail above zero."""

    def nonconformity(self, y: Floats) -> Floats:
        smaller = np.minimum(self.at_most(y), self.at_least(y))
        return np.asarray(np.abs(ndtri(smaller.clip(1e-300, 0.5))))

    def region(self, thresholds: FloatsWithBlanks) -> Interval:
        """It always holds the mean, even where nearly every outcome is zero."""
        tail, mean = float(ndtr(-thresholds[0])), self.mean[:, 0]
        if tail <= 1e-300:
            return Interval(np.zeros_like(mean), np.full_like(mean, np.inf))
        return Interval(np.minimum(self.quantile(tail), mean), np.maximum(self.upper(tail), mean))


def skewness(y: Floats) -> float:
    """With the extremes pulled in, so that one typing error does not decide it."""
    y = np.clip(y, *np.quantile(y, [_TAIL, 1 - _TAIL], method="nearest"))
    if not np.ptp(y):
        return np.inf  # nearly all are the same, as with rare events
    y = (y - y.mean()) / np.ptp(y)
    return float((y**3).mean() / y.std() ** 3)

"""An amount, such as spend: zero or positive, and skewed. Tweedie regression of power 1.5."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.log_link import LogLink
from smallpool_shared.families.numbers import number_edges
from smallpool_shared.families.skewed import SkewedPredictive, skewness


class ZeroOrGamma(SkewedPredictive):
    """Zero with Tweedie's probability exp(-2 mean^2 / variance), and otherwise gamma."""

    @cached_property
    def _parameters(self) -> tuple[Floats, Floats, Floats]:
        """The chance of more than zero, and the gamma's shape and scale."""
        mean = self.mean[:, 0]
        relative = np.maximum(self.variance / mean**2, 1e-10)
        positive = -np.expm1(-2 / relative)
        shape = 1 / ((1 + relative) * positive - 1)
        return positive, shape, mean / positive / shape

    def at_most(self, y: Floats) -> Floats:
        positive, shape, scale = self._parameters
        return np.asarray(1 - positive + positive * gammainc(shape, y / scale))

    def at_least(self, y: Floats) -> Floats:
        positive, shape, scale = self._parameters
        return np.where(y > 0, positive * gammaincc(shape, y / scale), 1.0)

    def quantile(self, level: float) -> FloatsWithBlanks:
        positive, shape, scale = self._parameters
        return np.asarray(scale * gammaincinv(shape, (level - (1 - positive)).clip(0) / positive))

    def upper(self, tail: float) -> FloatsWithBlanks:
        positive, shape, scale = self._parameters
        return np.asarray(scale * gammainccinv(shape, np.minimum(tail / positive, 1)))


class Amount(LogLink):
    power = 1.5
    predictive = ZeroOrGamma

    @classmethod
    def impossible(cls, y: FloatsWithBlanks) -> NDArray[np.bool_]:
        return y < 0

    @classmethod
    def suits(cls, y: Floats) -> bool:
        """Skewed, and near enough to zero for that to be the cause."""
        if cls.impossible(y).any() or np.quantile(y, 0.05) > np.quantile(y, 0.95) / 4:
            return False
        return skewness(y) >= (0.5 if np.mean(y == 0) >= 0.1 else 1.0)

    @property
    def least_dispersion(self) -> float:
        return 1e-5

    def bin_edges(self) -> Floats:
        """Zero has a cell of its own."""
        edges = number_edges(*self.bounds)
        return np.insert(edges, 1, edges[0] + 1e-6 * (edges[1] - edges[0]))

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return np.asarray(4 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean))

"""A count: negative binomial regression, which is Poisson's at the least dispersion."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, kl_div

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.log_link import LogLink
from smallpool_shared.families.numbers import number_edges
from smallpool_shared.families.skewed import SkewedPredictive, skewness

_NEARLY_POISSON = 1.001  # variance over mean
_SMALL = 20
_TYPICAL = 200  # with a larger median, whole numbers are more likely money than events


class NegativeBinomial(SkewedPredictive):
    @cached_property
    def _parameters(self) -> tuple[Floats, Floats]:
        """r and p, for the mean r (1 - p) / p and the variance mean / p."""
        p = 1 / np.maximum(self.variance / self.mean[:, 0], _NEARLY_POISSON)
        return self.mean[:, 0] * p / (1 - p), p

    def at_most(self, y: Floats) -> Floats:
        r, p = self._parameters
        return np.asarray(betainc(r, np.floor(y) + 1, p))

    def at_least(self, y: Floats) -> Floats:
        r, p = self._parameters
        return np.where(y > 0, betainc(np.ceil(y).clip(1), r, 1 - p), 1.0)

    def quantile(self, level: float) -> FloatsWithBlanks:
        return self._first(lambda y: self.at_most(y) >= level)

    def upper(self, tail: float) -> FloatsWithBlanks:
        return self._first(lambda y: self.at_least(y + 1) < tail)

    def _first(self, holds: Callable[[Floats], NDArray[np.bool_]]) -> Floats:
        """The least count at which a rising condition holds, by doubling and then bisection."""
        low, high = np.full(len(self.mean), -1.0), np.ceil(self.mean[:, 0])
        while (is_short := ~holds(high) & (high < 2**52)).any():
            low, high = np.where(is_short, high, low), np.where(is_short, 2 * high, high)
        for _ in range(int(np.log2((high - low).max(initial=1))) + 1):
            middle = np.ceil((low + high) / 2)
            is_enough = holds(middle)
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return high + 0.0  # never -0.0


class Count(LogLink):
    power = 1.0
    predictive = NegativeBinomial

    @classmethod
    def impossible(cls, y: FloatsWithBlanks) -> NDArray[np.bool_]:
        return (y < 0) | (y > np.floor(y))

    @classmethod
    def suits(cls, y: Floats) -> bool:
        if cls.impossible(y).any() or np.median(y) > _TYPICAL:
            return False
        return bool(y.max() <= _SMALL or y.var() <= 2 * y.mean() or skewness(y) >= 0.5)

    @property
    def least_dispersion(self) -> float:
        return 1 / self.scale.scale  # Poisson's

    def noise(self, mu: Floats, dispersion: float) -> Floats:
        return mu * (self.least_dispersion + self._excess(dispersion) * mu)

    def quasi_score(self, u: Floats, mu: Floats, dispersion: float) -> tuple[Floats, Floats]:
        poisson, excess = self.least_dispersion, self._excess(dispersion)
        ratio = poisson + excess * mu
        return (u - mu) / ratio, mu * (poisson + excess * u) / ratio**2

    def _excess(self, dispersion: float) -> float:
        return max(dispersion - self.least_dispersion, 0.0)

    def bin_edges(self) -> Floats:
        """Between whole numbers, and the least count has a cell of its own."""
        edges = np.floor(number_edges(*self.bounds)) + 0.5
        return np.unique([edges[0] - 1, *edges, edges[0] + 1])

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return np.asarray(2 * kl_div(y, mean)).clip(0)

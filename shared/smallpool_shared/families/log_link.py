"""
What the families share whose effects multiply. With u = y / scale, which is zero or more:

    E[u] = mu = (exposure / typical exposure) exp(centre + f),    Var[u] = noise(mu, dispersion)

Only these two moments are assumed in fitting (quasi-likelihood, Wedderburn 1974), so the mean is
right whatever the distribution. The scale is E[y^2] / E[y], a usual size for an outcome above zero.
Losses, and so trees, weigh rows as if the noise were mu^power.
"""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.clipping import clip_rows
from smallpool_shared.families.base import SMALLEST_PRECISION, Correction
from smallpool_shared.families.numbers import Numbers, histogram_moments
from smallpool_shared.families.skewed import SkewedPredictive
from smallpool_shared.families.values import (
    Observations,
    OutcomeScale,
    OutcomeSummary,
    Residuals,
    Scores,
    Sites,
)

_LOG_MEANS = (-30.0, 12.0)
_FARTHEST = 1e3  # scales; keeps a typing error from breaking the algebra
_BEYOND_RANGE = 10.0  # how far past the schema's range a row unlike any other may be predicted
_UNSEEN_SHARE = 0.005  # of outcomes above zero, which noise may have hidden
_NEWTON_STEPS, _HALVINGS = 50, 30


class LogLink(Numbers):
    takes_exposure = True
    least = 0.0
    power: ClassVar[float]  # from 1 up to, but without, 2
    predictive: ClassVar[type[SkewedPredictive]]

    @property
    @abstractmethod
    def least_dispersion(self) -> float: ...

    def noise(self, mu: Floats, dispersion: float) -> Floats:
        """It must equal the dispersion at mu = 1."""
        return dispersion * mu**self.power

    def quasi_score(self, u: Floats, mu: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """(u - mu) mu / noise, and minus its derivative in log mu."""
        gradient, curvature = self._tweedie_score(u, mu)
        return gradient / dispersion, curvature / dispersion

    def summarise(self, edges: Floats, shares: Floats, exposure: float = 1.0) -> OutcomeSummary:
        shares = shares + _UNSEEN_SHARE * (np.arange(len(shares)) == 1)
        return OutcomeSummary(*histogram_moments(edges.clip(0), shares), exposure=exposure)

    def scale_for(self, summary: OutcomeSummary) -> OutcomeScale:
        mean = summary.mean if summary.mean > 0 else math.sqrt(summary.variance)
        scale = mean + summary.variance / mean
        return OutcomeScale(math.log(mean / scale), scale, summary.exposure or 1.0)

    def first_sites(self, observed: Observations) -> Sites:
        u, mu = self._scaled(observed.y), self._mu(np.zeros((len(observed), 1)), observed.exposure)
        level = (observed.weighted(u).sum() + 1) / (observed.weighted(mu).sum() + 1)
        f = np.full_like(u, math.log(level))
        return self._sites(observed, f, self._dispersion(observed, f, np.ones_like(u)))

    def better_sites(self, observed: Observations, cavity: Scores, sites: Sites) -> Sites:
        """Laplace's approximation, at the mode of cavity times likelihood."""
        unexplained = 1 / (1 + cavity.variance * sites.precision)
        f = (cavity.mean + cavity.variance * sites.shift) * unexplained
        u = self._scaled(observed.y)
        for _ in range(_NEWTON_STEPS):
            slope, curvature = self.quasi_score(u, self._mu(f, observed.exposure), sites.dispersion)
            step = (cavity.variance * slope + cavity.mean - f) / (cavity.variance * curvature + 1)
            f = f + step.clip(-1, 1)
            if np.abs(step).max() < 1e-9:
                break
        return self._sites(observed, f, self._dispersion(observed, f, unexplained))

    def loss_at(self, observed: Observations, f: Floats) -> Floats:
        return self.deviance(self._scaled(observed.y), self._mu(f, observed.exposure))[:, 0] / 2

    def derivatives(self, observed: Observations, f: Floats) -> tuple[Floats, Floats]:
        return self._tweedie_score(self._scaled(observed.y), self._mu(f, observed.exposure))

    def bounded_residual(self, observed: Observations, f: Floats, huber_delta: float) -> Residuals:
        """
        u - mu, clipped at a bound that does not depend on y. It is never far below one scale where
        mu is small: there the few outcomes above zero are all the evidence, and must stay whole.
        """
        mu = self._mu(f, observed.exposure)
        bound = huber_delta * np.maximum(mu, np.sqrt(mu)) + 1 / (1 + mu) ** 2
        error = self._scaled(observed.y) - mu
        slopes = (np.abs(error) < bound) * huber_delta * mu / bound
        is_within = np.abs(error) < huber_delta * mu ** (self.power / 2)
        return Residuals(clip_rows(error / bound), slopes, is_within[:, 0])

    def correction(self, observed: Observations, offset: Floats) -> Correction:
        weight = observed.weights / self._dispersion(observed, offset, np.ones_like(offset))
        return Correction(self, Observations(observed.y, observed.exposure, weight), offset)

    def expected(self, scores: Scores, exposure: FloatsWithBlanks | None = None) -> Floats:
        """At the score's mode, where fitted means add up to the outcomes."""
        most = _BEYOND_RANGE * self.high * np.maximum(self._relative(exposure), 1)
        return np.minimum(self.scale.scale * self._mu(scores.mean, exposure), most)

    def predict(
        self,
        scores: Scores,
        dispersion: float = 1.0,
        exposure: FloatsWithBlanks | None = None,
        inflation: Floats | float = 1.0,
    ) -> SkewedPredictive:
        mean, scale = self.expected(scores, exposure), self.scale.scale
        return self.predictive(
            family=self,
            scores=scores,
            mean=mean,
            exposure=exposure,
            mean_variance=(mean**2 * scores.variance)[:, 0],
            noise_variance=scale**2 * self.noise(mean[:, 0] / scale, dispersion),
            inflation=inflation,
        )

    @abstractmethod
    def deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 times the integral of (y - t) / t^power from the mean to y."""

    def loss_of(self, y: Floats, expected: Floats) -> Floats:
        return self.deviance(y, np.maximum(expected[:, 0], 1e-15 * self.scale.scale))

    @property
    def loss_unit(self) -> float:
        return float(self.scale.scale ** (2 - self.power))

    def loss(self, observed: Observations, scores: Scores) -> Floats:
        return 2 * self.loss_at(observed, scores.mean)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        low, high = (self.expected(Scores.known(f)) for f in (start, end))
        step = end - start
        return np.divide(high - low, step, out=low, where=np.abs(step) > 1e-9)

    def _tweedie_score(self, u: Floats, mu: Floats) -> tuple[Floats, Floats]:
        p = self.power
        return (u - mu) * mu ** (1 - p), ((p - 1) * u + (2 - p) * mu) * mu ** (1 - p)

    def _scaled(self, y: Floats) -> Floats:
        return np.clip(y / self.scale.scale, 0, _FARTHEST)[:, None]

    def _relative(self, exposure: FloatsWithBlanks | None) -> Floats:
        if exposure is None:
            return np.ones((1, 1))
        return np.nan_to_num(exposure / self.scale.exposure, nan=1.0).clip(1e-12, 1e12)[:, None]

    def _mu(self, f: Floats, exposure: FloatsWithBlanks | None) -> Floats:
        return np.exp(
            np.clip(f + self.scale.centre + np.log(self._relative(exposure)), *_LOG_MEANS)
        )

    def _dispersion(self, observed: Observations, f: Floats, unexplained: Floats) -> float:
        """
        Where Pearson's statistic equals its degrees of freedom. The share of zeros is added to it
        as a squared error, or a business with nothing else would seem free of noise.
        """
        u, mu, weights = self._scaled(observed.y), self._mu(f, observed.exposure), observed.weights
        if not weights.any():
            return max(1.0, self.least_dispersion)
        squares, zeros = (u - mu) ** 2, np.average(observed.y == 0, weights=weights)
        low, high = math.log(self.least_dispersion), math.log(self.least_dispersion + _FARTHEST)
        for _ in range(_HALVINGS):
            middle = math.exp((low + high) / 2)
            pearson = np.minimum(squares / self.noise(mu, middle), _FARTHEST)
            is_low = (weights @ (pearson - unexplained))[0] + zeros * (1 / middle - 1) > 0
            low, high = (math.log(middle), high) if is_low else (low, math.log(middle))
        return math.exp(high)

    def _sites(self, observed: Observations, f: Floats, dispersion: float) -> Sites:
        u, mu = self._scaled(observed.y), self._mu(f, observed.exposure)
        slope, curvature = self.quasi_score(u, mu, dispersion)
        precision = np.maximum(curvature, SMALLEST_PRECISION)
        return Sites(precision, precision * f + slope, dispersion)

"""A number: (y - centre) / scale ~ N(f, dispersion), where each business has its own dispersion."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.clipping import clip_rows
from smallpool_shared.families.base import Correction
from smallpool_shared.families.numbers import NumberPredictive, Numbers
from smallpool_shared.families.region import Interval
from smallpool_shared.families.values import (
    Observations,
    OutcomeScale,
    OutcomeSummary,
    Residuals,
    Scores,
    Sites,
)

# The prior on log(dispersion).
LOG_DISPERSION_MEAN = math.log(0.3)
LOG_DISPERSION_SD = 2.0
_SMALLEST_DISPERSION = 1e-5
_FARTHEST = 100.0  # standard deviations; keeps a typing error from breaking the algebra
_OUTSIZED = 2.0  # a business's variance of the outcome, over the whole network's
_ERROR_LIMIT = 5.0


@dataclass(frozen=True)
class NormalPredictive(NumberPredictive):
    """N(centre, variance), with what lies below `floor` moved up to it."""

    centre: Floats
    floor: float

    def pearson(self, y: Floats) -> Floats:
        return (y - self.centre) / np.sqrt(self.variance)

    def nonconformity(self, y: Floats) -> Floats:
        return np.abs(self.pearson(y))

    def quantile(self, level: float) -> FloatsWithBlanks:
        return self._at(ndtri(level))

    def region(self, thresholds: FloatsWithBlanks) -> Interval:
        return Interval(self._at(-thresholds[0]), self._at(thresholds[0]))

    def _at(self, z: float) -> FloatsWithBlanks:
        return np.maximum(self.centre + z * np.sqrt(self.variance), self.floor)


class Normal(Numbers):
    takes_prior = True

    @property
    def _floor(self) -> float:
        """Sales cannot be negative, and the schema says so with a range from 0 or above."""
        return 0.0 if self.low >= 0 else -math.inf

    def standardised(self, y: Floats) -> Floats:
        return np.clip((y - self.scale.centre) / self.scale.scale, -_FARTHEST, _FARTHEST)

    def scale_for(self, summary: OutcomeSummary) -> OutcomeScale:
        return OutcomeScale(summary.mean, math.sqrt(summary.variance))

    def first_sites(self, observed: Observations) -> Sites:
        y, weights = self.standardised(observed.y), observed.weights
        if not len(y):  # all of the target's variance may be noise
            return _sites(y, 1.0)
        squares = weights @ (y - weights @ y / max(weights.sum(), 1e-12)) ** 2
        return _sites(y, float((squares + 0.3) / (weights.sum() + 1)))

    def better_sites(self, observed: Observations, cavity: Scores, sites: Sites) -> Sites:
        """
        Sites are exact given the dispersion. Its logarithm t moves to the root of

            free - RSS exp(-t) + 2 (t - prior mean) / prior variance

        where RSS sums the squared residuals and `free` is n less the degrees of freedom used.
        """
        y = self.standardised(observed.y)
        unexplained = 1 / (1 + cavity.variance * sites.precision)
        squares = observed.weighted(((y[:, None] - cavity.mean) * unexplained) ** 2).sum() + 1e-12
        free, pull = max(observed.weighted(unexplained).sum(), 1e-12), 2 / LOG_DISPERSION_SD**2
        t = min(math.log(squares / free), LOG_DISPERSION_MEAN)
        for _ in range(20):
            fit = squares * math.exp(-t)
            t -= (free - fit + pull * (t - LOG_DISPERSION_MEAN)) / (fit + pull)
        return _sites(y, max(math.exp(t), _SMALLEST_DISPERSION))

    def loss_at(self, observed: Observations, f: Floats) -> Floats:
        return (self.standardised(observed.y) - f[:, 0]) ** 2 / 2

    def derivatives(self, observed: Observations, f: Floats) -> tuple[Floats, Floats]:
        return self.standardised(observed.y)[:, None] - f, np.ones_like(f)

    def bounded_residual(self, observed: Observations, f: Floats, huber_delta: float) -> Residuals:
        """Huber's estimator, with the delta in standard deviations of the outcome."""
        residual = self.derivatives(observed, f)[0]
        is_whole = np.abs(residual) < huber_delta
        return Residuals(clip_rows(residual / huber_delta), is_whole.astype(float), is_whole[:, 0])

    def is_outsized(self, observed: Observations) -> bool:
        return bool(self.standardised(observed.y).var() >= _OUTSIZED)

    def correction(self, observed: Observations, offset: Floats) -> Correction | None:
        """The errors in units of their own size, with outliers pulled in."""
        errors = self.derivatives(observed, offset)[0][:, 0]
        if not (unit := float(np.quantile(np.abs(errors), 0.9)) / 1.645):
            return None
        scaled = replace(observed, y=np.clip(errors / unit, -_ERROR_LIMIT, _ERROR_LIMIT))
        return Correction(Normal(), scaled, np.zeros_like(offset), unit)

    def expected(self, scores: Scores, exposure: FloatsWithBlanks | None = None) -> Floats:
        return scores.mean * self.scale.scale + self.scale.centre

    def inverse_link(self, f: Floats, exposure: FloatsWithBlanks | None = None) -> Floats:
        return np.maximum(self.expected(Scores.known(f)), self._floor)

    def predict(
        self,
        scores: Scores,
        dispersion: float = 1.0,
        exposure: FloatsWithBlanks | None = None,
        inflation: Floats | float = 1.0,
    ) -> NormalPredictive:
        centre = self.expected(scores)[:, 0]
        return NormalPredictive(
            family=self,
            scores=scores,
            mean=self.inverse_link(scores.mean),
            exposure=None,
            mean_variance=scores.variance[:, 0] * self.loss_unit,
            noise_variance=np.full(len(centre), dispersion * self.loss_unit),
            inflation=inflation,
            centre=centre,
            floor=self._floor,
        )

    def loss_of(self, y: Floats, expected: Floats) -> Floats:
        """Squared error."""
        return (y - expected[:, 0]) ** 2

    @property
    def loss_unit(self) -> float:
        return self.scale.scale**2

    def loss(self, observed: Observations, scores: Scores) -> Floats:
        return 2 * self.loss_at(observed, scores.mean)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        return np.full_like(end, self.scale.scale)


def _sites(y: Floats, dispersion: float) -> Sites:
    return Sites(np.full((len(y), 1), 1 / dispersion), y[:, None] / dispersion, dispersion)

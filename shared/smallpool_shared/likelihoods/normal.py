"""A number: y ~ N(f, noise), where each business has its own noise variance."""

import math

import numpy as np

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.likelihoods.base import Likelihood, Scores, Sites

# The prior on log(noise), for a target of variance 1.
LOG_NOISE_MEAN = math.log(0.3)
LOG_NOISE_SD = 2.0
_SMALLEST_NOISE = 1e-5


def noise_of(sites: Sites) -> float:
    """With no rows to learn from, all of the target's variance may be noise."""
    return float(1 / sites.precision[0, 0]) if len(sites.precision) else 1.0


def _sites(y: Floats, noise: float) -> Sites:
    return Sites(np.full((len(y), 1), 1 / noise), y[:, None] / noise)


class Normal(Likelihood):
    blocks = 1

    def first_sites(self, y: Floats) -> Sites:
        return _sites(y, (float(((y - y.sum() / max(len(y), 1)) ** 2).sum()) + 0.3) / (len(y) + 1))

    def better_sites(self, y: Floats, cavity: Scores, sites: Sites) -> Sites:
        """
        Sites are exact given the noise. Its logarithm t moves to the root of

            free - RSS exp(-t) + 2 (t - prior mean) / prior variance

        where RSS sums the squared residuals and `free` is n less the degrees of freedom used.
        """
        unexplained = 1 / (1 + cavity.variance * sites.precision)
        squares = float((((y[:, None] - cavity.mean) * unexplained) ** 2).sum()) + 1e-12
        free, pull = float(unexplained.sum()), 2 / LOG_NOISE_SD**2
        log_noise = min(math.log(squares / free), LOG_NOISE_MEAN)
        for _ in range(20):
            fit = squares * math.exp(-log_noise)
            log_noise -= (free - fit + pull * (log_noise - LOG_NOISE_MEAN)) / (fit + pull)
        return _sites(y, max(math.exp(log_noise), _SMALLEST_NOISE))

    def expected(self, scores: Scores) -> Floats:
        return scores.mean

    def loss_at(self, y: Floats, f: Floats) -> Floats:
        return (y - f[:, 0]) ** 2 / 2

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats]:
        return y[:, None] - f, np.ones_like(f)

    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        return np.ones_like(end)

    def loss(self, y: Floats, scores: Scores) -> Floats:
        """Each row's squared error (n,)."""
        return (y - scores.mean[:, 0]) ** 2

"""
The seam between the hierarchy and the kind of outcome.

Shapes: n rows, K blocks of coefficients, so that a row has K scores f. `y` is (n,): a label's
index, or a standardised number.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from smallpool_shared.arrays import Floats, Integers

SMALLEST_PRECISION = 1e-10


class Scores(NamedTuple):
    """Independent normal beliefs about f: mean (n, K) and variance (n, K)."""

    mean: Floats
    variance: Floats


class Sites(NamedTuple):
    """Each row's likelihood as exp(shift f - precision f^2 / 2): two (n, K) arrays."""

    precision: Floats
    shift: Floats


class Likelihood(ABC):
    blocks: int
    step = 1.0  # how far an update may move without overshooting

    @abstractmethod
    def first_sites(self, y: Floats) -> Sites:
        """A rough start."""

    @abstractmethod
    def better_sites(self, y: Floats, cavity: Scores, sites: Sites) -> Sites:
        """Sites that match the moments of cavity times likelihood."""

    @abstractmethod
    def expected(self, scores: Scores) -> Floats:
        """Class probabilities (n, classes), or the forecast (n, 1), averaged over the scores."""

    @abstractmethod
    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats]:
        """d log p / df and the diagonal of -d2 log p / df2, both (n, K); noise is taken as 1."""

    @abstractmethod
    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        """The gradient (n, K) of output `which`, averaged along the line from start to end."""

    def inverse_link(self, f: Floats) -> Floats:
        """With one block: the event's probability, or the forecast, at each known score."""
        known = Scores(f.reshape(-1, 1), np.zeros((f.size, 1)))
        return self.expected(known)[:, -1].reshape(f.shape)

    def loss(self, y: Floats, scores: Scores) -> Floats:
        """Each row's log loss (n,)."""
        chosen = self.expected(scores)[np.arange(len(y)), y.astype(np.intp)]
        return -np.log(np.maximum(chosen, 1e-300))

    def loss_at(self, y: Floats, f: Floats) -> Floats:
        """-log p (n,) at known scores, which `derivatives` differentiates."""
        return self.loss(y, Scores(f, np.zeros_like(f)))


def matched_sites(cavity: Scores, slope: Floats, curvature: Floats) -> Sites:
    """
    Sites from g = d log Z / dm and c = -d2 log Z / dm2, where Z = E[p(y | f)] and f ~ N(m, v):

        precision = c / (1 - v c),    shift = (g + m c) / (1 - v c)

    Unlike a difference of two inverse variances, this stays accurate when v is tiny.
    """
    curvature = np.clip(curvature, SMALLEST_PRECISION, 0.95 / cavity.variance)
    remaining = 1 - cavity.variance * curvature
    return Sites(curvature / remaining, (slope + cavity.mean * curvature) / remaining)

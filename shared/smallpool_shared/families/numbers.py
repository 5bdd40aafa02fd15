"""What the families share whose outcome is a number, with a dispersion at each business."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.region import Columns, Interval
from smallpool_shared.families.values import OutcomeSummary, Scores

BINS = 16
_FINEST = 1 / 150  # of a range: the width at which bins stop narrowing towards zero


@dataclass(frozen=True)
class NumberPredictive(Predictive):
    """Both parts of the variance are (n,), in the target's units squared."""

    mean_variance: Floats  # doubt about the mean
    noise_variance: Floats  # of the outcome around its mean
    inflation: Floats | float

    @property
    def variance(self) -> Floats:
        return self.inflation * (self.mean_variance + self.noise_variance)

    def squared_error(self, y: Floats) -> Floats:
        return (y - self.mean[:, 0]) ** 2

    def pearson(self, y: Floats) -> Floats:
        """Residuals (n,) that should have variance 1."""
        return (y - self.mean[:, 0]) / np.sqrt(self.variance)

    def columns(self) -> Columns:
        return {"prediction": self.mean[:, 0]}


class Numbers(Family):
    label_counts = range(1)
    has_dispersion = True
    least: ClassVar[float] = -math.inf  # no outcome lies below it

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.low, self.least), self.high

    def advised_size(self, label_shares: tuple[float, ...]) -> tuple[int, int]:
        return 15, 150

    def bin_edges(self) -> Floats:
        return number_edges(*self.bounds)

    def summarise(self, edges: Floats, shares: Floats, exposure: float = 1.0) -> OutcomeSummary:
        return OutcomeSummary(*histogram_moments(edges, shares), exposure=exposure)

    def slope_unit(self, huber_delta: float) -> float:
        return huber_delta

    @abstractmethod
    def predict(
        self,
        scores: Scores,
        dispersion: float = 1.0,
        exposure: FloatsWithBlanks | None = None,
        inflation: Floats | float = 1.0,
    ) -> NumberPredictive: ...

    def region_from(self, array: FloatsWithBlanks) -> Interval:
        return Interval(array[:, 0], array[:, 1])


def number_edges(low: float, high: float) -> Floats:
    """Narrow near zero, where amounts and counts crowd, and even in a range far from zero."""
    unit = _FINEST * (high - low)
    steps = np.linspace(math.asinh(low / unit), math.asinh(high / unit), BINS + 1)
    edges: Floats = unit * np.sinh(steps, dtype=np.float64)
    return edges


def histogram_moments(edges: Floats, shares: Floats) -> tuple[float, float]:
    """The mean and the variance, taking values as even within a cell."""
    weights = shares + 1e-9
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    mean = float(np.average(middles, weights=weights))
    return mean, float(np.average((middles - mean) ** 2 + widths**2 / 12, weights=weights))

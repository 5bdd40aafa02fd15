"""A distribution for each of n rows' outcomes. Outcomes y (n,) are in the target's units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.region import Columns, Region
from smallpool_shared.families.values import Calibration, Scores


class Link(Protocol):
    """What a distribution needs of its family."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    def loss_of(self, y: Floats, expected: Floats) -> Floats: ...

    def inverse_link(self, f: Floats, exposure: FloatsWithBlanks | None = None) -> Floats: ...


@dataclass(frozen=True)
class Predictive(ABC):
    """Made by `Family.predict`. No row's results depend on another row."""

    family: Link
    scores: Scores
    mean: Floats  # class probabilities (n, classes), or (n, 1)
    exposure: FloatsWithBlanks | None

    @property
    @abstractmethod
    def variance(self) -> Floats:
        """(n,): the expected value of `squared_error`."""

    @abstractmethod
    def squared_error(self, y: Floats) -> Floats:
        """(n,). For labels, the Brier score."""

    @abstractmethod
    def quantile(self, level: float) -> FloatsWithBlanks:
        """(n,): the least y that the outcome stays at or below with this probability."""

    @abstractmethod
    def nonconformity(self, y: Floats) -> Floats:
        """(n,), not negative: the least threshold whose region holds y."""

    @abstractmethod
    def region(self, thresholds: FloatsWithBlanks) -> Region:
        """The outcomes whose nonconformity is at most their group's threshold (groups,)."""

    @abstractmethod
    def columns(self) -> Columns:
        """As in the table of predictions."""

    def calibration(self, y: Floats, per_class: bool) -> Calibration:
        return Calibration(self.nonconformity(y), np.zeros(len(y), dtype=np.int64))

    def loss(self, y: Floats) -> Floats:
        return self.family.loss_of(y, self.mean)

    def loss_gap_variance(self, other: "Predictive") -> float:
        """A lower bound on the variance of `loss` less the other's, that needs no outcomes."""
        return 0.0

    def credible(self, alpha: float, more_variance: Floats | float = 0.0) -> Floats | None:
        """Bounds (n, 2) on the mean, or on the event's probability. None with several scores."""
        if self.scores.mean.shape[1] > 1:
            return None
        margin = NormalDist().inv_cdf(1 - alpha / 2) * np.sqrt(self.scores.variance + more_variance)
        return self.family.inverse_link(self.scores.mean + margin * [-1, 1], self.exposure)

"""What the families share whose outcome is one of a few labels. y is the label's index."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.clipping import clip_rows
from smallpool_shared.families.base import Family
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.region import Columns, LabelSet
from smallpool_shared.families.values import (
    Calibration,
    Observations,
    OutcomeSummary,
    Residuals,
    Scores,
)

_RARE = 0.1
_LEAST_SHARE = 0.01  # added to each label's noisy share
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class LabelPredictive(Predictive):
    """A label's nonconformity is -log p(label)."""

    @property
    def variance(self) -> Floats:
        return np.asarray(1 - (self.mean**2).sum(axis=1))

    def squared_error(self, y: Floats) -> Floats:
        truth = np.equal.outer(y, range(self.mean.shape[1]))
        return np.asarray(((self.mean - truth) ** 2).sum(axis=1))

    def quantile(self, level: float) -> Floats:
        return np.asarray((self.mean.cumsum(axis=1)[:, :-1] < level).sum(axis=1), dtype=float)

    def nonconformity(self, y: Floats) -> Floats:
        return self.loss(y)

    def calibration(self, y: Floats, per_class: bool) -> Calibration:
        return Calibration(self.nonconformity(y), y.astype(np.int64) * per_class)

    def region(self, thresholds: FloatsWithBlanks) -> LabelSet:
        members = -np.log(np.maximum(self.mean, 1e-300)) <= thresholds
        borderline = np.asarray(~members.any(axis=1))
        members[borderline, self.mean[borderline].argmax(axis=1)] = True
        return LabelSet(self.family.labels, members, borderline)

    def columns(self) -> Columns:
        labels = np.array(self.family.labels, dtype=object)
        chances = {f"probability_{name}": self.mean[:, k] for k, name in enumerate(labels)}
        if self.scores.mean.shape[1] == 1:  # the one score is the event's
            chances = {"probability": self.mean[:, 1]}
        return {"prediction": labels[self.mean.argmax(axis=1)]} | chances

    def loss_gap_variance(self, other: Predictive) -> float:
        """A rare outcome that happens to be absent hides how much the gap can vary."""
        p = self.mean + 1e-12
        gaps = np.log(p / (other.mean + 1e-12))
        return float(((p * gaps**2).sum(1) - (p * gaps).sum(1) ** 2).mean())


class Labels(Family):
    has_dispersion = False
    curvature = 0.25
    # Averaging over a score's variance flattens probabilities that trees had right.
    sharpness = (0.9, 1.0, 1.1, 1.2, 1.3)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, len(self.labels) - 1

    def lone_rows(self, y: Floats) -> NDArray[np.bool_]:
        is_alone: NDArray[np.bool_] = np.bincount(self.strata(y))[self.strata(y)] == 1
        return is_alone

    def advised_size(self, label_shares: tuple[float, ...]) -> tuple[int, int]:
        return 15 if min(label_shares) < _RARE else 10, 100

    def bin_edges(self) -> Floats:
        return np.arange(len(self.labels) + 1, dtype=np.float64) - 0.5

    def summarise(self, edges: Floats, shares: Floats, exposure: float = 1.0) -> OutcomeSummary:
        shares, y = (shares + _LEAST_SHARE) / (shares + _LEAST_SHARE).sum(), edges[1:] - 0.5
        mean = float(shares @ y)
        return OutcomeSummary(mean, float(shares @ (y - mean) ** 2), tuple(shares.tolist()))

    def bounded_residual(self, observed: Observations, f: Floats, huber_delta: float) -> Residuals:
        """
        Clipping would shrink rare classes, so a residual is divided by the longest that any label
        could have given. That does not depend on y, so its mean under the true model stays zero.
        """
        residual, curvature = self.derivatives(observed, f)
        others = (Observations(np.full(len(f), float(k))) for k in range(len(self.labels)))
        possible = [self.derivatives(other, f)[0] for other in others]
        longest = np.linalg.norm(possible, axis=2).max(axis=0)[:, None]
        slopes = self.slope_unit(huber_delta) * curvature / longest
        return Residuals(clip_rows(residual / longest), clip_rows(slopes), np.ones(len(f), bool))

    def slope_unit(self, huber_delta: float) -> float:
        return 2.0

    def strata(self, y: Floats) -> Integers:
        return y.astype(np.int64)

    def predict(
        self,
        scores: Scores,
        dispersion: float = 1.0,
        exposure: FloatsWithBlanks | None = None,
        inflation: Floats | float = 1.0,
    ) -> LabelPredictive:
        # Averaging takes many points for each row, so few rows fit in memory at once.
        cuts = range(_ROWS_AT_ONCE, len(scores.mean), _ROWS_AT_ONCE)
        pieces = map(Scores, np.split(scores.mean, cuts), np.split(scores.variance, cuts))
        return LabelPredictive(self, scores, np.concatenate([*map(self.expected, pieces)]), None)

    def loss_of(self, y: Floats, expected: Floats) -> Floats:
        """Log loss."""
        return -np.log(np.maximum(expected[np.arange(len(y)), y.astype(np.intp)], 1e-300))

    def region_from(self, array: FloatsWithBlanks) -> LabelSet:
        return LabelSet(self.labels, array.astype(bool), np.zeros(len(array), dtype=bool))

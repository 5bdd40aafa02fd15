"""What a private run knows of its residuals: their slope, and the Huber delta that bounds them."""

import numpy as np
from scipy.special import ndtri

from smallpool_server.training.private.accountant import NoisyTotal
from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import Observations
from smallpool_shared.queries.noisy_fit import SLOPE_WEIGHT
from smallpool_shared.queries.noisy_level import SCATTER

UNCLIPPED = 0.65  # the share of rows that the Huber delta should leave whole

_WIDEST, _NARROWEST = 1.0, 1e-3
_DRIFT = 0.04  # of a slope from one step to the next
_LEAST_SLOPE = 0.02


class ResidualScale:
    """The noise is in proportion to the delta, so the delta shrinks as the model improves."""

    def __init__(self, family: Family, start: Floats, rows: float) -> None:
        self._family, self._rows = family, rows
        self.huber_delta = _WIDEST
        self.slope: Floats = np.full(family.blocks, UNCLIPPED)
        if not family.has_dispersion:
            self.slope = self.slope_at(start)

    def slope_at(self, scores: Floats) -> Floats:
        """(K,), for a row with these scores (K,) that is not clipped."""
        f = scores[None]
        y = self._family.expected_at(f)[:, 0] if self._family.has_dispersion else np.zeros(1)
        slopes = self._family.bounded_residual(Observations(y), f, self.huber_delta).slopes
        return np.asarray(np.maximum(slopes[0], _LEAST_SLOPE))

    @property
    def unit(self) -> float:
        """A bounded residual of 1, in units of the score."""
        return self._family.slope_unit(self.huber_delta)

    @property
    def scatter(self) -> float:
        """The variance of a gradient in units of the score, over its curvature."""
        return SCATTER * self.unit**2

    @property
    def sd(self) -> float:
        """Of normal residuals that the delta would suit."""
        return self.huber_delta / float(ndtri((1 + UNCLIPPED) / 2))

    def learn(self, total: NoisyTotal) -> None:
        """From a `NoisyGradient`. The noisier it is, the less it moves either."""
        scale = SLOPE_WEIGHT * self._rows
        gain = 1 / (1 + (total.noise / scale / _DRIFT) ** 2)
        slope = np.clip(total.parts["slope"] / scale, _LEAST_SLOPE, 1)
        self.slope = self.slope + gain * (slope - self.slope)
        if not self._family.has_dispersion:
            return
        share = np.clip(total.parts["unclipped"][0] / scale, 0.1, 0.95)
        share = UNCLIPPED + gain * (share - UNCLIPPED)
        factor = np.clip(ndtri((1 + UNCLIPPED) / 2) / ndtri((1 + share) / 2), 0.4, 2)
        before = self.huber_delta
        self.huber_delta = float(np.clip(before * factor, _NARROWEST, _WIDEST))
        if self.huber_delta != before:
            self.slope = np.minimum(self.slope * UNCLIPPED / share, 1)

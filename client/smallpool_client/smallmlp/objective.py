"""The loss that members minimise, as a function of their outputs."""

from dataclasses import dataclass

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import Observations


@dataclass(frozen=True)
class Objective:
    """The mean over rows of -weight * log p(y | offset + output). Rows may have several axes."""

    family: Family
    y: Floats  # (...)
    offset: Floats  # (..., K)
    weight: Floats  # (...)
    exposure: FloatsWithBlanks | None = None  # (...)

    def take(self, rows: Integers | tuple[slice, Integers]) -> "Objective":
        exposure = None if self.exposure is None else self.exposure[rows]
        return Objective(self.family, self.y[rows], self.offset[rows], self.weight[rows], exposure)

    def losses(self, outputs: Floats) -> Floats:
        """Each row's (...), for outputs (..., K)."""
        losses = self.family.loss_at(self._observed(), self._scores(outputs))
        return self.weight * losses.reshape(self.y.shape)

    def errors(self, outputs: Floats | float = 0.0) -> Floats:
        """What is left unexplained (..., K): minus the slope of `losses`."""
        gradient = self.family.derivatives(self._observed(), self._scores(outputs))[0]
        return self.weight[..., None] * gradient.reshape(self.offset.shape)

    def _observed(self) -> Observations:
        return Observations(
            self.y.ravel(), None if self.exposure is None else self.exposure.ravel()
        )

    def _scores(self, outputs: Floats | float) -> Floats:
        return np.reshape(self.offset + outputs, (-1, self.offset.shape[-1]))

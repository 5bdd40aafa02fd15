"""The loss that members minimise, as a function of their outputs."""

from dataclasses import dataclass

import numpy as np

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.likelihoods.base import Likelihood


@dataclass(frozen=True)
class Objective:
    """The mean over rows of -weight * log p(y | offset + output). Rows may have several axes."""

    likelihood: Likelihood
    y: Floats  # (...)
    offset: Floats  # (..., K)
    weight: Floats  # (...)

    def take(self, rows: Integers | tuple[slice, Integers]) -> "Objective":
        return Objective(self.likelihood, self.y[rows], self.offset[rows], self.weight[rows])

    def losses(self, outputs: Floats) -> Floats:
        """Each row's (...), for outputs (..., K)."""
        losses = self.likelihood.loss_at(self.y.ravel(), self._scores(outputs))
        return self.weight * losses.reshape(self.y.shape)

    def errors(self, outputs: Floats | float = 0.0) -> Floats:
        """What is left unexplained (..., K): minus the slope of `losses`."""
        gradient = self.likelihood.derivatives(self.y.ravel(), self._scores(outputs))[0]
        return self.weight[..., None] * gradient.reshape(self.offset.shape)

    def _scores(self, outputs: Floats | float) -> Floats:
        return np.reshape(self.offset + outputs, (-1, self.offset.shape[-1]))

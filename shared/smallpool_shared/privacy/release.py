"""What a private run publishes beside its coefficients."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from smallpool_shared.arrays import Floats
from smallpool_shared.wire.records import Fields, Record, renamed


def _as_matrices(fields: Fields) -> Fields:
    """Format 2 had only the diagonals."""
    fields = renamed(stretch="preconditioner", variance="covariance")(fields)
    return fields | {name: np.diag(fields[name]) for name in ("preconditioner", "covariance")}


class ThresholdTerms(Record):
    """
    The pooled thresholds hold for the shared model with a business's noisy level less
    `level_centre` (K,), at this dispersion and inflation. They are `worth` (groups,) so many of a
    business's own scores.
    """

    worth: tuple[float, ...]
    level_centre: Floats
    dispersion: float = Field(gt=0)
    inflation: float = Field(gt=0)


class CellShares(Record):
    """The share of rows in each cell of the columns' histograms, end to end, and its noise."""

    shares: Floats
    noise: float = Field(gt=0)


class Release(Record):
    """
    Made of noisy totals alone. The next run adds the evidence exp(shift' mu - mu' precision mu / 2)
    to its own. A total gradient g, made with the preconditioner and the Huber delta, moved block k
    of mu by influence[k] @ g: so a business takes its own rows back out. precision and influence
    (K, p, p), shift (K, p), and the preconditioner and the features' covariance (p, p).
    """

    upgrades = (renamed(reach="huber_delta"), _as_matrices)

    precision: Floats
    shift: Floats
    influence: Floats
    preconditioner: Floats
    covariance: Floats
    huber_delta: float = Field(gt=0)
    thresholds: ThresholdTerms | None = None
    cells: CellShares | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        square = (*self.shift.shape, *self.shift.shape[1:])
        if {self.preconditioner.shape, self.covariance.shape} != {square[1:]} or not (
            self.precision.shape == self.influence.shape == square
        ):
            raise ValueError("the release's arrays do not fit together")
        return self

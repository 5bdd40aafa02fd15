"""What a private run publishes beside its coefficients."""

from typing import Self

from pydantic import Field, model_validator

from smallpool_shared.arrays import Floats
from smallpool_shared.wire.records import Record, renamed


class Release(Record):
    """
    Made of noisy totals alone. The evidence exp(shift' mu - mu' precision mu / 2) of this run and
    those before it is the next run's prior. A total gradient g, made with `stretch` and the
    Huber delta, moved block k of mu by influence[k] @ g: so a business takes its own rows back out.

    precision and influence (K, p, p), shift (K, p), stretch and each feature's variance (p,).
    """

    upgrades = (renamed(reach="huber_delta"),)

    precision: Floats
    shift: Floats
    influence: Floats
    stretch: Floats
    variance: Floats
    huber_delta: float = Field(gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        square = (*self.shift.shape, self.stretch.size)
        if {self.stretch.shape, self.variance.shape} != {self.shift.shape[1:]} or not (
            self.precision.shape == self.influence.shape == square
        ):
            raise ValueError("the release's arrays do not fit together")
        return self

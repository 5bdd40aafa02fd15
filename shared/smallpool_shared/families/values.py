"""What families take and give. Shapes: n rows, and K scores f for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers


@dataclass(frozen=True)
class Observations:
    """
    Arrays (n,), each absent one being 1 for every row. `y` is a label's index, or a number in the
    target's units. A mean grows in proportion to `exposure`, and a blank one is the typical one. A
    row of `weight` w counts as w rows. A family's results are for one row: see `weighted`.
    """

    y: Floats
    exposure: FloatsWithBlanks | None = None
    weight: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: Any) -> "Observations":
        """`which` is any NumPy index."""
        return self._mapped(lambda array: array[which])

    def tiled(self, times: int) -> "Observations":
        return self._mapped(lambda array: np.tile(array, times))

    def _mapped(self, change: Callable[[Floats], Floats]) -> "Observations":
        return Observations(**{name: change(v) for name, v in vars(self).items() if v is not None})

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    def weighted(self, by_row: Floats) -> Floats:
        """by_row (n, ...), with each row times its weight."""
        return by_row if self.weight is None else (by_row.T * self.weight).T


class Scores(NamedTuple):
    """Independent normal beliefs about f: mean (n, K) and variance (n, K)."""

    mean: Floats
    variance: Floats

    @classmethod
    def known(cls, f: Floats) -> "Scores":
        return cls(f, np.zeros_like(f))


class Sites(NamedTuple):
    """
    Each row's likelihood as exp(shift f - precision f^2 / 2), in two (n, K) arrays, under the
    business's `dispersion`: its noise level, which is 1 in a family that has none.
    """

    precision: Floats
    shift: Floats
    dispersion: float = 1.0


class OutcomeScale(NamedTuple):
    """What puts a network's scores near 0 with a size near 1. Each family says how it does."""

    centre: float = 0.0
    scale: float = 1.0
    exposure: float = 1.0


class OutcomeSummary(NamedTuple):
    """The outcome over a network, from exact totals or a noisy histogram, and the mean exposure."""

    mean: float
    variance: float
    label_shares: tuple[float, ...] = ()
    exposure: float = 1.0


class Residuals(NamedTuple):
    """
    values (n, K) and slopes (n, K), with each row of length at most 1. A slope is how fast a value
    is expected to fall as its score rises, times the family's `slope_unit`. `unclipped` (n,) marks
    the rows whose Pearson residual, at a dispersion of 1, is within the Huber delta. A family may
    leave others whole too.
    """

    values: Floats
    slopes: Floats
    unclipped: NDArray[np.bool_]


class Calibration(NamedTuple):
    """Nonconformity scores (n,) of rows that the fit did not see, and their Mondrian groups."""

    scores: Floats
    groups: Integers

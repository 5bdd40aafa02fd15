"""Which rows each member fits, and which it holds out."""

import math
from dataclasses import dataclass

import numpy as np

from smallpool_shared.arrays import Floats, Integers


@dataclass(frozen=True)
class Folds:
    """Every member has the same number of rows, so that all of them stack into one tensor."""

    fitted: Integers  # (members, n - h)
    held: Integers  # (members, h)

    def by_row(self, values: Floats) -> Floats:
        """(members, h, K) -> (n, K). A row that no member holds out is NaN."""
        rows = np.full((self.fitted.shape[1] + self.held.shape[1], values.shape[-1]), np.nan)
        for held, own in zip(self.held, values, strict=True):
            rows[held] = own
        return rows


def make_folds(strata: Integers, members: int, share: float, rng: np.random.Generator) -> Folds:
    """Members hold out consecutive arcs of a shuffled circle of rows, each `share` of it.

    Every stratum is spaced evenly around the circle, so each arc gets its part.
    """
    rows = len(strata)
    position = np.empty(rows)
    for stratum in np.unique(strata):
        count = np.count_nonzero(strata == stratum)
        position[strata == stratum] = (rng.permutation(count) + rng.random()) / count
    size = min(math.ceil(share * rows), rows - 1)
    circles = np.stack([np.roll(position.argsort(), -size * m) for m in range(members)])
    return Folds(fitted=circles[:, size:], held=circles[:, :size])

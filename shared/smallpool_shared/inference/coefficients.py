"""A normal belief about one business's coefficients."""

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Scores
from smallpool_shared.wire.records import Record


class Coefficients(Record):
    """For each block, beta ~ N(mean, root root'): mean (K, p), root (K, p, p)."""

    mean: Floats
    root: Floats

    def scores(self, x: Floats) -> Scores:
        """The belief about x beta, for features x (n, p)."""
        loadings = (x @ root for root in self.root)
        variance = np.column_stack([np.einsum("ij,ij->i", each, each) for each in loadings])
        return Scores(x @ self.mean.T, variance)

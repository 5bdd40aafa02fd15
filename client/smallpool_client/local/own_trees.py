"""The network's trees at one business."""

import numpy as np

from smallpool_shared.likelihoods.base import Scores
from smallpool_shared.trees.blend import SharedTrees, blended
from smallpool_shared.wire.records import Floats, FloatsWithBlanks, Record


class OwnTrees(Record):
    """
    levels (F, 1, K) are the business's own. `typical` (columns, K) is the mean of the trees' parts
    over its rows.
    """

    shared: SharedTrees
    levels: Floats
    typical: Floats

    def scores(self, values: FloatsWithBlanks, hierarchy: Scores) -> Scores:
        return blended(self.shared, self.levels, values, hierarchy)

    def parts(
        self, values: FloatsWithBlanks, base: Floats, columns: Floats
    ) -> tuple[Floats, Floats]:
        """The blend's base (K,) and columns (n, columns, K), from the hierarchy's."""
        fresh, correcting = self.shared.weights
        mean, parts = self.shared.averaged.parts(values)
        level = fresh * np.mean(self.levels, axis=(0, 1))
        base = correcting * base + level + mean + self.typical.sum(axis=0)
        return base, correcting * columns + parts - self.typical

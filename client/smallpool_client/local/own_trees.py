"""The network's trees at one business."""

import numpy as np

from smallpool_shared.trees.blend import SharedTrees
from smallpool_shared.trees.lanes import FOLDS, FRESH
from smallpool_shared.wire.records import Floats, FloatsWithBlanks, Record


class OwnTrees(Record):
    """
    levels (F, 1, K) are the business's own. `typical` (columns, K) is the mean of the trees' parts
    over its rows.
    """

    shared: SharedTrees
    levels: Floats
    typical: Floats

    def scores(self, values: FloatsWithBlanks, hierarchy: Floats) -> Floats:
        """The blend (n, K), from the hierarchy's scores."""
        return self._without_trees(hierarchy) + self.shared.averaged.scores(values)

    def parts(
        self, values: FloatsWithBlanks, base: Floats, columns: Floats
    ) -> tuple[Floats, Floats]:
        """The blend's base (K,) and columns (n, columns, K), from the hierarchy's."""
        mean, parts = self.shared.averaged.parts(values)
        base = self._without_trees(base) + mean + self.typical.sum(axis=0)
        return base, self.shared.weights[1] * columns + parts - self.typical

    def variance(self, values: FloatsWithBlanks) -> Floats:
        """The jackknife's estimate (n, K): F - 1 times the variance between the folds' scores."""
        sums = self.shared.by_lane(values)
        sums[FRESH] += self.levels
        variance: Floats = (FOLDS - 1) * np.tensordot(self.shared.weights, sums, 1).var(axis=0)
        return variance

    def _without_trees(self, hierarchy: Floats) -> Floats:
        fresh, correcting = self.shared.weights
        scores: Floats = fresh * self.levels.mean(axis=(0, 1)) + correcting * hierarchy
        return scores

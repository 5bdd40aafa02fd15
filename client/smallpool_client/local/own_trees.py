"""The network's trees at one business."""

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.values import Scores
from smallpool_shared.trees.blend import SharedTrees
from smallpool_shared.trees.boosters import FOLDS, FRESH, FoldedRows
from smallpool_shared.wire.records import Record

_STRENGTH_SD = 0.25


class OwnTrees(Record):
    """
    score = hierarchy + strength (blend - hierarchy)

    `strength` and levels (F, 1, K) are the business's own. `typical` (columns, K) is the mean of
    the trees' parts over its rows.
    """

    shared: SharedTrees
    strength: float
    levels: Floats
    typical: Floats

    def scores(self, values: FloatsWithBlanks, hierarchy: Floats) -> Floats:
        """(n, K), from the hierarchy's."""
        return self._joined(hierarchy, self._level() + self.shared.averaged.scores(values))

    def parts(
        self, values: FloatsWithBlanks, base: Floats, columns: Floats
    ) -> tuple[Floats, Floats]:
        """The base (K,) and columns (n, columns, K), from the hierarchy's."""
        mean, parts = self.shared.averaged.parts(values)
        base = self._joined(base, self._level() + mean + self.typical.sum(axis=0))
        return base, self._joined(columns, parts - self.typical)

    def variance(self, values: FloatsWithBlanks) -> Floats:
        """The jackknife's estimate (n, K): F - 1 times the variance between the folds' scores."""
        sums = self.shared.by_booster(values)
        sums[FRESH] += self.levels
        variance: Floats = (FOLDS - 1) * np.tensordot(self.shared.weights, sums, 1).var(axis=0)
        return self.strength**2 * variance

    def _level(self) -> Floats:
        level: Floats = self.shared.weights[0] * self.levels.mean(axis=(0, 1))
        return level

    def _joined(self, hierarchy: Floats, trees: Floats) -> Floats:
        return hierarchy + self.strength * (trees + (self.shared.weights[1] - 1) * hierarchy)


def fit_strength(rows: FoldedRows, hierarchy: Scores, blend: Scores) -> tuple[float, Scores]:
    """
    How strongly the trees apply here: a holiday that doubles sales adds more at a large shop. One
    Newton step from the prior N(1, _STRENGTH_SD^2), and the scores with each row left out of it.
    """
    added = blend.mean - hierarchy.mean
    gradient, curvature = rows.derivatives(blend.mean)
    pulls, weights = (added * gradient).sum(axis=1), (added**2 * curvature).sum(axis=1)
    pull, weight = pulls.sum(), weights.sum() + rows.dispersion / _STRENGTH_SD**2
    left_out = (pull - pulls) / (weight - weights)
    return 1 + pull / weight, Scores(blend.mean + left_out[:, None] * added, blend.variance)

"""
The network's trees, and how they join the hierarchy. With a weight w for each booster:

    score = w_0 (level + fresh trees) + w_1 (hierarchy + correcting trees)

A new row gets the mean over the folds' trees, and a training row those that never saw it.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.values import Scores
from smallpool_shared.trees.boosters import BOOSTERS, FOLDS, FRESH, FoldedRows, LevelPrior
from smallpool_shared.trees.forest import Forest
from smallpool_shared.wire.records import Record, renamed

Weights = tuple[float, float]

_LEVEL_STEPS = 8


class SharedTrees(Record):
    """booster (T,) and fold (T,) say where each tree grew."""

    upgrades = (renamed(lane="booster"),)

    forest: Forest
    booster: Integers
    fold: Integers
    level: LevelPrior
    weights: Weights = (0.5, 0.5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.booster.shape == self.fold.shape == (len(self.forest),):
            raise ValueError("each tree needs a booster and a fold")
        return self

    def fits(self, columns: int, blocks: int) -> bool:
        has_blocks = self.forest.values.shape[2:] == self.level.mean.shape == (blocks,)
        return has_blocks and bool(self.forest.cuts.column.max() < columns)

    def by_booster(self, values: FloatsWithBlanks) -> Floats:
        """The trees' sums (boosters, F, n, K), for values (n, columns)."""
        groups = np.equal.outer(np.arange(len(BOOSTERS) * FOLDS), self.booster * FOLDS + self.fold)
        sums = self.forest.weighted_sums(values, groups.astype(float))
        return sums.reshape(len(BOOSTERS), FOLDS, *sums.shape[1:])

    @cached_property
    def averaged(self) -> Forest:
        """What the trees add to a new row's score."""
        return self.forest.scaled(np.where(self.booster == FRESH, *self.weights) / FOLDS)


class OwnBoosters(NamedTuple):
    """At one business: its levels (F, 1, K), and its rows' sums (boosters, F, n, K)."""

    rows: FoldedRows
    levels: Floats
    sums: Floats

    @classmethod
    def fit(
        cls, trees: SharedTrees, values: FloatsWithBlanks, rows: FoldedRows, hierarchy: Scores
    ) -> "OwnBoosters":
        sums = trees.by_booster(values)
        if not len(values):
            return cls(rows, np.tile(trees.level.mean, (FOLDS, 1, 1)), sums)
        levels = (hierarchy.mean - sums[FRESH]).mean(axis=1, keepdims=True)
        for _ in range(_LEVEL_STEPS):
            levels += rows.level_step(trees.level, levels, *rows.derivatives(levels + sums[FRESH]))
        return cls(rows, levels, sums)

    def unseen(self, weights: Weights, hierarchy: Scores) -> Scores:
        """Scores that a row's own outcome had no part in. The variance stays the hierarchy's."""
        fresh, correcting = self.rows.unseen(self.sums)
        level = self.levels[self.rows.folds, 0]
        mean = weights[0] * (level + fresh) + weights[1] * (hierarchy.mean + correcting)
        return Scores(mean, hierarchy.variance)

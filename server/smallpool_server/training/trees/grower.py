"""
The trees in flight. For each booster and fold, place d has a tree with d levels: a round gives each
its next level and moves it on, and the tree in place D gets its leaves' values.

A node is split only where both halves hold SMALLEST_LEAF rows, so several leaves of a tree can
share a group, and with it a value. Shapes are those of `Grow`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_server.training.run import Total
from smallpool_server.training.trees.candidates import SMALLEST_LEAF
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.queries.grow import Grow, Plan
from smallpool_shared.trees.boosters import BOOSTERS, FOLDS

_SPLIT_PENALTY = 2.0  # rows


class Grown(NamedTuple):
    """A round's finished trees, by booster and then by fold."""

    booster: Integers
    questions: Integers
    values: Floats
    cover: Floats


class TreeGrower:
    """It starts full of trees that never split, so that the first round already finishes some."""

    def __init__(self, depth: int, blocks: int) -> None:
        models = (len(BOOSTERS), FOLDS)
        self.boosters = np.array(BOOSTERS)
        self._questions = np.zeros((*models, depth + 2, depth), dtype=np.int64)
        # A leaf's group is named by the first leaf in it, and is open while it could be split.
        self._group = np.zeros((*models, depth + 1, 2**depth), dtype=np.int64)
        self._is_open = np.ones(self._group.shape, dtype=bool)
        self._values = np.zeros((*models, 2**depth, blocks))

    def query(self, candidates: Integers, plan: Plan | None) -> Grow:
        group, is_open = self._group[self.boosters], self._is_open[self.boosters]
        return Grow(
            plan=plan,
            boosters=self.boosters,
            questions=self._questions[self.boosters],
            nodes=_numbered(group[:, :, :-1], is_open[:, :, :-1]),
            leaves=_numbered(group[:, :, -1], np.True_),
            values=self._values[self.boosters],
            candidates=candidates,
        )

    def finish(self, query: Grow, total: Total, rate: float, penalty: float) -> Grown:
        """A leaf's value is a Newton step: rate * gradient / (curvature + penalty)."""
        blocks, groups = query.values.shape[-1], query.leaves - 1
        gradient, rows, curvature = np.split(total["leaves"], [blocks, blocks + 1], axis=1)
        # Members may have left since the node was split.
        values = rate * gradient / (curvature + penalty) * (rows >= SMALLEST_LEAF)
        cover = np.maximum(rows[:, 0], SMALLEST_LEAF) / np.bincount(groups.ravel())
        self._values[self.boosters] = values[groups]
        questions, groups = np.concatenate(query.questions[:, :, -2]), np.concatenate(groups)
        return Grown(query.boosters.repeat(FOLDS), questions, values[groups], cover[groups])

    def deepen(self, query: Grow, total: Total) -> tuple[Integers, Floats]:
        """Gives each tree the candidate that gains most. Returns those cuts and gains (A, F, D)."""
        sums = np.concatenate([np.zeros((1, *total["splits"].shape[1:])), total["splits"]])
        whole, passing = sums[:, :, -1:], sums[:, :, :-1]
        failing = whole - passing
        can_split = np.minimum(passing[:, -1], failing[:, -1]) >= SMALLEST_LEAF
        node_gains = (_fit(passing) + _fit(failing) - _fit(whole)) * can_split

        group, nodes = self._group[self.boosters, :, :-1], query.nodes
        leaf, levels = np.arange(group.shape[-1]), np.arange(group.shape[-2])
        gains = node_gains[nodes * (group == leaf)].sum(axis=3)
        best = gains.argmax(axis=-1)
        chosen = np.take_along_axis(query.candidates, best, axis=2)

        which, bit = (nodes, best[..., None]), leaf & (1 << levels[:, None])
        halves = np.where(bit, passing[:, -1][which], failing[:, -1][which])
        rows = np.where(can_split[which], halves, whole[nodes, -1, 0])
        questions = query.questions[:, :, :-1].copy()
        questions[:, :, levels, levels] = chosen
        self._questions[self.boosters, :, 1:] = questions
        self._group[self.boosters, :, 1:] = group + bit * can_split[which]
        self._is_open[self.boosters, :, 1:] = rows >= 2 * SMALLEST_LEAF
        return chosen, np.maximum(gains.max(axis=-1), 0)


def _fit(sums: Floats) -> Floats:
    """The squared gradient that a group's mean explains: |G|^2 / (rows + penalty)."""
    fit: Floats = (sums[:, :-1] ** 2).sum(axis=1) / (sums[:, -1] + _SPLIT_PENALTY)
    return fit


def _numbered(group: Integers, is_wanted: NDArray[np.bool_] | np.bool_) -> Integers:
    """The wanted groups numbered from 1 across all trees, and 0 for the rest."""
    is_first = (group == np.arange(group.shape[-1])) & is_wanted
    numbers = is_first.cumsum().reshape(group.shape) * is_first
    return np.take_along_axis(numbers, group, axis=-1)

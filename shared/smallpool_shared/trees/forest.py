"""
Oblivious trees as plain arrays: all nodes at one level of a tree ask the same question.

Shapes: T trees of depth D with L = 2^D leaves, n rows, K scores a row.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.trees.cuts import Cuts
from smallpool_shared.wire.records import Record

N = TypeVar("N", np.float64, np.int64)

MAX_DEPTH = 6
_CACHED_NUMBERS = 2**16  # look-ups are made in batches that stay in the processor's cache


def leaves_of(answers: NDArray[np.uint8], questions: Integers) -> NDArray[np.uint8]:
    """Each row's leaf (..., n) for questions (..., D). Bit d of a leaf is level d's answer."""
    leaves = answers[questions[..., -1]]
    for level in reversed(range(questions.shape[-1] - 1)):
        leaves += leaves
        leaves += answers[questions[..., level]]
    return leaves


def look_up(tables: NDArray[N], leaves: NDArray[np.uint8]) -> NDArray[N]:
    """tables (..., L, K) at leaves (..., n), as (..., n, K)."""
    *trees, width, blocks = tables.shape
    rows = leaves + np.arange(0, tables.size // blocks, width).reshape(*trees, 1)
    return tables.reshape(-1, blocks).take(rows, axis=0, mode="clip")


class Forest(Record):
    """
    questions (T, D) index the cuts. values (T, L, K) add up to the score. cover (T, L) is how many
    rows reached each leaf in training.
    """

    cuts: Cuts
    questions: Integers
    values: Floats
    cover: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        trees, depth = self.questions.shape
        if (
            not 0 < depth <= MAX_DEPTH
            or self.values.ndim != 3
            or not self.values.shape[:2] == self.cover.shape == (trees, 2**depth)
            or not np.all((self.questions >= 0) & (self.questions < len(self.cuts)))
        ):
            raise ValueError("the trees' arrays do not fit together")
        return self

    def __len__(self) -> int:
        return len(self.questions)

    def scaled(self, weights: Floats) -> "Forest":
        """With each tree's values multiplied by its weight (T,)."""
        values = self.values * weights[:, None, None]
        return Forest(cuts=self.cuts, questions=self.questions, values=values, cover=self.cover)

    def scores(self, values: FloatsWithBlanks) -> Floats:
        """(n, K), for values (n, columns)."""
        total: Floats = self.weighted_sums(values, np.ones((1, len(self))))[0]
        return total

    def weighted_sums(self, values: FloatsWithBlanks, weights: Floats) -> Floats:
        """(G, n, K), for G sets of weights (G, T) on the trees."""
        leaves = leaves_of(self.cuts.answers(values), self.questions)
        sums = np.zeros((len(weights), len(values), self.values.shape[2]))
        for batch in _batches(len(self), sums[0].size):
            sums += np.tensordot(weights[:, batch], look_up(self.values[batch], leaves[batch]), 1)
        return sums

    def parts(self, values: FloatsWithBlanks) -> tuple[Floats, Floats]:
        """
        The mean score (K,), and each column's part (n, columns, K): how far the questions on it
        moved the mean of the leaves still in reach. Together they add up to the score.
        """
        leaves = leaves_of(self.cuts.answers(values), self.questions)
        mean, moves = self._moves
        parts = np.zeros((values.shape[1], len(values), len(mean)))
        for column, (trees, tables) in moves.items():
            for batch in _batches(len(trees), parts[0].size):
                parts[column] += look_up(tables[batch], leaves[trees[batch]]).sum(axis=0)
        return mean, parts.swapaxes(0, 1)

    @cached_property
    def _moves(self) -> tuple[Floats, dict[int, tuple[NDArray[np.intp], Floats]]]:
        """The mean score, and by column the trees that ask about it, with their moves by leaf."""
        trees, width, blocks = self.values.shape
        cover = np.maximum(self.cover, 1e-9)[:, :, None]
        means = []
        for level in range(self.questions.shape[1] + 1):
            by_node = (trees, width >> level, 1 << level)
            mass = (cover * self.values).reshape(*by_node, blocks).sum(axis=1)
            means.append(np.tile(mass / cover.reshape(*by_node, 1).sum(axis=1), (by_node[1], 1)))
        steps, asked = np.diff(np.stack(means, axis=1), axis=1), self.cuts.column[self.questions]
        moves = {}
        for column in np.unique(asked).tolist():
            which, levels = np.nonzero(asked == column)
            asking, firsts = np.unique(which, return_index=True)
            moves[column] = (asking, np.add.reduceat(steps[which, levels], firsts))
        return means[0][:, 0].sum(axis=0), moves


def _batches(trees: int, numbers_each: int) -> Iterator[slice]:
    size = max(_CACHED_NUMBERS // max(numbers_each, 1), 8)
    return (slice(start, start + size) for start in range(0, trees, size))

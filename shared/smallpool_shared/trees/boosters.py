"""
Two boosters, each grown once for every fold on the rows of the other folds.

    FRESH:      score = the business's level + trees
    CORRECTING: score = the hierarchy's leave-one-out score + trees

The first suits outcomes that follow rules, and the second those that are nearly additive or differ
between businesses. Shapes: F folds, n rows, K scores a row.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import (
    Observations,
)
from smallpool_shared.folds import folds_of
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record

FRESH, CORRECTING = BOOSTERS = (0, 1)
FOLDS = 5
_COPIES_TOGETHER = 3


class LevelPrior(Record):
    """A business's level is N(mean, variance), with mean (K,). The level itself stays at home."""

    mean: Floats
    variance: float = Field(gt=0)


@dataclass(frozen=True)
class FoldedRows:
    """One business's outcomes, their folds (n,) and its dispersion."""

    family: Family
    observed: Observations
    folds: Integers
    dispersion: float

    @classmethod
    def of(
        cls, family: Family, schema: Schema, rows: Rows, seed: int, dispersion: float
    ) -> "FoldedRows":
        return cls(family, schema.observations(rows), _folds(rows, seed), dispersion)

    @cached_property
    def in_training(self) -> Floats:
        """1 where a fold's trees learn from a row, as (F, n, 1)."""
        return 1 - np.eye(FOLDS)[:, self.folds, None]

    def unseen(self, by_fold: Floats) -> Floats:
        """From (..., F, n, K), each row's entry (..., n, K) for the trees that never saw it."""
        return by_fold[..., self.folds, np.arange(len(self.folds)), :]

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Gradient and curvature of the weighted log likelihood at scores (..., n, K)."""
        flat = scores.reshape(-1, scores.shape[-1])
        observed = self.observed.tiled(math.prod(scores.shape[:-2]))
        gradient, curvature = map(observed.weighted, self.family.derivatives(observed, flat))
        return gradient.reshape(scores.shape), curvature.reshape(scores.shape)

    def level_step(
        self, prior: LevelPrior, levels: Floats, gradient: Floats, curvature: Floats
    ) -> Floats:
        """A bounded Newton step for the fresh booster's levels (F, 1, K), from (F, n, K)."""
        rows, stiffness = self.in_training.swapaxes(1, 2), self.dispersion / prior.variance
        pull = rows @ gradient - stiffness * (levels - prior.mean)
        step: Floats = self.family.step * pull / (rows @ curvature + stiffness)
        return step.clip(-1, 1)


def _folds(rows: Rows, seed: int) -> Integers:
    """
    A customer's rows share a fold, and so do a few copies of one row. Many copies are different
    customers who look alike: with all of them in one fold, the others would learn nothing of them.
    """
    identity = np.column_stack([rows.keys, np.nan_to_num(rows.values).view(np.uint64)])
    kind = np.unique(identity, axis=0, return_inverse=True)[1]
    order = np.argsort(kind, kind="stable")
    folds = folds_of(rows.keys, seed, FOLDS)
    copies = np.arange(len(rows)) - np.searchsorted(kind[order], kind[order])
    folds[order] += copies // _COPIES_TOGETHER
    return folds % FOLDS

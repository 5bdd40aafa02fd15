"""
Two lanes of boosting, each grown once for every fold on the rows of the other folds.

    FRESH:      score = the business's level + trees
    CORRECTING: score = the hierarchy's leave-one-out score + trees

The first suits outcomes that follow rules, and the second those that are nearly additive or differ
between businesses. Shapes: F folds, n rows, K scores a row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.likelihoods.base import Likelihood, Sites
from smallpool_shared.likelihoods.normal import noise_of
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Target
from smallpool_shared.sums.folds import folds_of
from smallpool_shared.wire.records import Record

FRESH, CORRECTING = LANES = (0, 1)
FOLDS = 5
_COPIES_TOGETHER = 3


class LevelPrior(Record):
    """A business's level is N(mean, variance), with mean (K,). The level itself stays at home."""

    mean: Floats
    variance: float = Field(gt=0)


@dataclass(frozen=True)
class FoldedRows:
    """One business's outcomes (n,) and folds (n,). `noise` is 1 unless the outcome is a number."""

    likelihood: Likelihood
    y: Floats
    folds: Integers
    noise: float

    @classmethod
    def of(cls, target: Target, rows: Rows, y: Floats, seed: int, sites: Sites) -> "FoldedRows":
        noise = 1.0 if target.labels else noise_of(sites)
        return cls(likelihood_for(target), y, _folds(rows, seed), noise)

    @cached_property
    def in_training(self) -> Floats:
        """1 where a fold's trees learn from a row, as (F, n, 1)."""
        return 1 - np.eye(FOLDS)[:, self.folds, None]

    def unseen(self, by_fold: Floats) -> Floats:
        """From (..., F, n, K), each row's entry (..., n, K) for the trees that never saw it."""
        return by_fold[..., self.folds, np.arange(len(self.y)), :]

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Gradient and curvature of the log likelihood at scores (..., n, K)."""
        flat = scores.reshape(-1, scores.shape[-1])
        y = np.tile(self.y, len(flat) // len(self.y))
        gradient, curvature = self.likelihood.derivatives(y, flat)
        return gradient.reshape(scores.shape), curvature.reshape(scores.shape)

    def level_step(
        self, prior: LevelPrior, levels: Floats, gradient: Floats, curvature: Floats
    ) -> Floats:
        """A bounded Newton step for the fresh lane's levels (F, 1, K), from (F, n, K)."""
        rows, stiffness = self.in_training.swapaxes(1, 2), self.noise / prior.variance
        pull = rows @ gradient - stiffness * (levels - prior.mean)
        step: Floats = self.likelihood.step * pull / (rows @ curvature + stiffness)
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

"""
One round of boosting. Many trees are in flight at once, each at another depth, so that every round
finishes a tree in each booster and fold.

Shapes: A active boosters, F folds, depth D, L = 2^D leaves, C candidate cuts, K scores a row.
"""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator
from scipy.sparse import csc_array

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.values import Scores
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.queries.ep_update import SavedSites
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import Parts, Query, Shapes, expect, expect_counts
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.trees.boosters import BOOSTERS, FOLDS, FRESH, FoldedRows, LevelPrior
from smallpool_shared.trees.cuts import Cuts
from smallpool_shared.trees.forest import MAX_DEPTH, leaves_of, look_up
from smallpool_shared.wire.records import Record

MAX_CANDIDATES = 64


class Plan(Record):
    """What stays the same in every round. Only the encoder's outcome scale is used."""

    kind: ClassVar[str] = "tree plan"

    cuts: Cuts
    level: LevelPrior
    encoder: Encoder


class Progress(Record):
    """Every row's score (boosters, F, n, K), with the fresh booster's levels (F, 1, K)."""

    kind: ClassVar[str] = "tree progress"

    scores: Floats
    levels: Floats


class Grow(Query):
    """
    questions (A, F, D + 2, D) holds, for each booster and fold, D trees that need a level, one
    that needs its leaves' values, and one whose `values` (A, F, L, K) are now added to the scores.

    Leaves with too few rows are reported together: `nodes` (A, F, D, L) and `leaves` (A, F, L)
    number the group of each from 1, with 0 for those not to report. The answer holds

        splits (nodes, K + 1, C + 1): gradients and rows, that pass each candidate and in all
        leaves (leaves, 2 K + 1): gradients, rows and curvatures
        loss (A,), rows: the loss so far of each row under the trees that do not learn from it
    """

    kind: ClassVar[str] = "grow"
    purpose: ClassVar[str] = "Totals of the model's errors by group of rows, to grow shared trees"
    for_one_roster: ClassVar[bool] = True

    plan: Plan | None = None  # in the first round only
    boosters: Integers
    questions: Integers
    nodes: Integers
    leaves: Integers
    values: Floats
    candidates: Integers

    @model_validator(mode="after")
    def _check(self) -> Self:
        models = (self.boosters.size, FOLDS)
        depth = self.questions.shape[-1] if self.questions.ndim else 0
        if (
            self.boosters.tolist() not in ([0], [1], [0, 1])
            or not 0 < depth <= MAX_DEPTH
            or self.questions.shape != (*models, depth + 2, depth)
            or self.nodes.shape != (*models, depth, 2**depth)
            or not self.leaves.shape == self.values.shape[:-1] == (*models, 2**depth)
            or self.candidates.shape[:-1] != models
            or not 0 < self.candidates.shape[-1] <= MAX_CANDIDATES
            or any(ids.min() < 0 or ids.max() > ids.size for ids in (self.nodes, self.leaves))
        ):
            raise ValueError("the trees' arrays do not fit together")
        return self

    @cached_property
    def _counts(self) -> tuple[int, int]:
        return int(self.nodes.max()), int(self.leaves.max())

    def shapes(self) -> Shapes:
        (nodes, leaves), blocks = self._counts, self.values.shape[-1]
        return {
            "splits": (nodes, blocks + 1, self.candidates.shape[-1] + 1),
            "leaves": (leaves, 2 * blocks + 1),
            "loss": self.boosters.shape,
            "rows": (),
        }

    def answer(self, work: Workspace) -> Parts:
        if self.plan:
            work.remember(self.plan)
            work.remember(_first_progress(work))
        plan, rows = work.need(Plan), folded_rows(work)
        answers = work.cached("cuts", lambda: plan.cuts.answers(work.rows().values))
        reached = leaves_of(answers, self.questions)
        added = look_up(self.values, reached[:, :, -1])
        scores, gradient, curvature = self._advance(work, rows, added)

        counted = np.broadcast_to(rows.in_training, (*gradient.shape[:-1], 1))
        weights = np.concatenate([gradient * counted, counted, curvature * counted], axis=-1)
        passes = np.ones((*gradient.shape[:-1], self.candidates.shape[-1] + 1))
        passes[..., :-1] = answers[self.candidates].swapaxes(2, 3)
        nodes = _membership(self.nodes, reached[:, :, :-2], self._counts[0])
        leaves = _membership(self.leaves[:, :, None], reached[:, :, -2:-1], self._counts[1])
        by_row, passes = (array.reshape(-1, array.shape[-1]) for array in (weights, passes))
        splits = [nodes @ (passes * by_row[:, [k]]) for k in range(gradient.shape[-1] + 1)]
        unseen, row_weights = rows.unseen(scores), rows.observed.weights
        return {
            "splits": np.stack(splits, axis=1)[1:],
            "leaves": (leaves @ by_row)[1:],
            "loss": np.array([rows.family.loss_at(rows.observed, f) for f in unseen]) @ row_weights,
            "rows": np.array(row_weights.sum()),
        }

    def check_total(self, total: Parts) -> None:
        expect_counts(total["splits"][:, -1])
        expect_counts(total["leaves"][:, self.values.shape[-1] :])
        expect(total["loss"].min() >= 0 and bool(total["rows"] >= 0), "losses")

    def _advance(self, work: Workspace, rows: FoldedRows, added: Floats) -> tuple[Floats, ...]:
        """Adds finished trees and moves the levels. Gives scores and derivatives (A, F, n, K)."""
        progress = work.need(Progress)
        scores, levels = progress.scores.copy(), progress.levels
        scores[self.boosters] += added
        gradient, curvature = rows.derivatives(scores[self.boosters])
        if self.boosters[0] == FRESH:
            step = rows.level_step(work.need(Plan).level, levels, gradient[0], curvature[0])
            scores[FRESH] += step
            levels = levels + step
            gradient[0], curvature[0] = rows.derivatives(scores[FRESH])
        work.remember(Progress(scores=scores, levels=levels))
        return scores[self.boosters], gradient, curvature


def folded_rows(work: Workspace) -> FoldedRows:
    def fold() -> FoldedRows:
        family = work.need(Plan).encoder.family(work.schema.target)
        seed, dispersion = work.need(Settings).seed, work.need(SavedSites).dispersion
        return FoldedRows.of(family, work.schema, work.rows(), seed, dispersion)

    return work.cached("folded rows", fold)


def left_out_scores(work: Workspace) -> Scores:
    saved = work.need(SavedSites)
    return Scores(saved.left_out_mean, saved.left_out_variance)


def _first_progress(work: Workspace) -> Progress:
    hierarchy = left_out_scores(work).mean
    levels = np.tile(hierarchy.mean(axis=0), (FOLDS, 1, 1))
    scores = np.tile(hierarchy, (len(BOOSTERS), FOLDS, 1, 1))
    scores[FRESH] = levels
    return Progress(scores=scores, levels=levels)


def _membership(groups: Integers, reached: NDArray[np.uint8], count: int) -> csc_array:
    """A matrix (count + 1, A F n) that sums rows by group, for `reached` (A, F, trees, n)."""
    ids = look_up(groups[..., None], reached)[..., 0].swapaxes(2, 3).ravel()
    starts = np.arange(0, ids.size + 1, groups.shape[2])
    return csc_array((np.ones(ids.size), ids, starts), shape=(count + 1, len(starts) - 1))

"""Noisy histograms of conformal scores, from which a private run's thresholds come."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Scores
from smallpool_shared.inference.conformal import group_count
from smallpool_shared.queries.design import Design, ModelQuery
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import Parts, Shapes
from smallpool_shared.sums.run_state import RunState

LARGEST_SQUARE = 9.0  # of a Pearson residual


class NoisyScores(ModelQuery):
    """
    A row adds 1 to a cell of its group, between `edges` (groups, cells - 1), and its squared
    Pearson residual as a share of the largest. Sensitivity: both are at most 1, and the squares of
    their weights add up to 1. A row helped to fit the model, so `leverage` (K,) times its bounded
    residual is taken back out of its score.
    """

    kind: ClassVar[str] = "noisy scores"
    purpose: ClassVar[str] = "Counts of how far off the model is, with noise, to size its margins"

    leverage: Floats
    dispersion: float = Field(gt=0)
    inflation: float = Field(gt=0)
    edges: Floats
    squares_weight: float = Field(ge=0, lt=1)

    @property
    def counts_weight(self) -> float:
        return math.sqrt(1 - self.squares_weight**2)

    def summed_shapes(self) -> Shapes:
        groups, inner = (*self.edges.shape, 0, 0)[:2]
        return {"counts": (groups, inner + 1), "squares": (1,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        settings, shape = state.need(Design).settings, self.summed_shapes()["counts"]
        if self.edges.shape != (group_count(schema.target, settings), shape[1] - 1):
            raise ValueError("the edges do not fit the groups")
        family, observed, _, f, residuals = self.scored(schema, rows, state)
        left_out = np.nan_to_num(f - self.leverage.reshape(family.blocks) * residuals.values)
        predictive = family.predict(
            Scores.known(left_out), self.dispersion, observed.exposure, self.inflation
        )
        scores, groups = predictive.calibration(observed.y, settings.per_class)
        scores = np.nan_to_num(scores, nan=np.inf)
        cells = groups * shape[1] + (scores[:, None] > self.edges[groups]).sum(axis=1)
        counts = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
        squares = np.nan_to_num(predictive.squared_error(observed.y) / predictive.variance)
        squares = self.squares_weight * np.clip(squares / LARGEST_SQUARE, 0, 1)
        return {"counts": self.counts_weight * counts, "squares": np.array([weights @ squares])}

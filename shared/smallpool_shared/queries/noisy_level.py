"""A business's own level, moved by noisy steps that stay at home."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.families.registry import family_for
from smallpool_shared.queries.design import ModelQuery, OwnLevel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.noisy_query import NoisyStep
from smallpool_shared.sums.query import Parts, Shapes, expect
from smallpool_shared.sums.run_state import RunState, WritableRunState

# A bounded residual's mean square over its slope is about 0.75. Clipping weighs rows unevenly,
# which adds to it.
SCATTER = 0.9

_GRADIENT_WEIGHT = 0.95
_ROWS_WEIGHT = math.sqrt(1 - _GRADIENT_WEIGHT**2)
_LONGEST_STEP = 2.0  # in the family's slope unit
_FARTHEST = 30.0


class LevelStep(ModelQuery, NoisyStep):
    """
    A row adds its bounded residual r (K,) and a 1. Sensitivity: both have length at most 1, and the
    squares of their weights add up to 1.

    From the noisy sum g and count n, a Newton step measures the level as level + g / h, where
    h = n slope / unit. A Kalman filter that keeps the share `memory` of its precision averages
    those, and the prior N(`centre`, `variance`) shrinks the result by a factor w. The answer is the
    level's distance from the centre, its square and sum(w), from whose totals the coordinator
    learns the prior.
    """

    kind: ClassVar[str] = "noisy level"
    purpose: ClassVar[str] = "How far this business's level lies from the network's, with noise"

    slope: Floats
    centre: Floats
    usual_rows: float = Field(gt=0)
    variance: float = Field(gt=0)
    memory: float = Field(ge=0, le=1)

    def summed_shapes(self) -> Shapes:
        return {"gradient": self.mean.shape[:1], "rows": (1,)}

    def shapes(self) -> Shapes:
        return {"distance": self.mean.shape[:1], "squares": (1,), "determined": (1,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        if {self.slope.shape, self.centre.shape} != {self.mean.shape[:1]} or self.slope.min() <= 0:
            raise ValueError("the slopes do not fit the coefficients")
        weights = self.fitted(rows, weights, state)
        residuals = self.scored(schema, rows, state).residuals
        return {
            "gradient": _GRADIENT_WEIGHT * weights @ residuals.values,
            "rows": np.array([_ROWS_WEIGHT * weights.sum()]),
        }

    def update(self, schema: Schema, noisy: Parts, noise: float, state: WritableRunState) -> Parts:
        own = OwnLevel.of(state, len(self.slope))
        unit = family_for(schema.target).slope_unit(self.huber_delta)
        gained = (_ROWS_WEIGHT / noise) ** 2
        known = own.rows_precision + gained
        counted = own.rows + gained / known * (float(noisy["rows"][0]) / _ROWS_WEIGHT - own.rows)
        # Too many rows only shorten the step, and too few would overshoot.
        rows = self.usual_rows + (counted - self.usual_rows) / (1 + 1 / known / self.usual_rows**2)
        curvature = max(rows, known**-0.5, 1.0) * self.slope / unit

        step = noisy["gradient"] / _GRADIENT_WEIGHT / curvature
        measured = own.level + step.clip(-_LONGEST_STEP * unit, _LONGEST_STEP * unit)
        fresh = (curvature * _GRADIENT_WEIGHT / noise) ** 2
        precision = self.memory * own.precision + fresh
        estimate = own.estimate + fresh / precision * (measured - own.estimate)
        kept = self.variance / (self.variance + 1 / precision + SCATTER * unit / curvature)
        distance = (kept * (estimate - self.centre)).clip(-_FARTHEST, _FARTHEST)
        state.put(
            OwnLevel(
                level=self.centre + distance,
                estimate=estimate,
                precision=precision,
                rows=counted,
                rows_precision=known,
            )
        )
        return {
            "distance": distance,
            "squares": np.array([distance @ distance]),
            "determined": np.array([kept.sum()]),
        }

    def check_against_roster(self, total: Parts, members: int) -> None:
        most = members * len(self.slope) * 1.001
        expect(0 <= total["squares"][0] <= most * _FARTHEST**2, "levels")
        expect(np.abs(total["distance"]).max() <= most * _FARTHEST, "levels")
        expect(0 <= total["determined"][0] <= most, "levels")

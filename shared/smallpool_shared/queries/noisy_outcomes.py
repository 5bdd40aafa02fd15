"""
How the published model did on later outcomes, with noise.

It judges the published model with the noisy level, never a business's own form of it. That one
was fitted without noise, so a single customer in it could change the verdict on every other.
"""

import math
from typing import ClassVar

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.values import Scores
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.design import Design, OwnLevel
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.noisy_query import NoisyQuery
from smallpool_shared.sums.query import Parts, Shapes
from smallpool_shared.sums.run_state import RunState

_FULL_MISS = 2  # in predictive standard deviations
_COMPARISON = np.array([1.0, 3.0, 1.0]) / math.sqrt(11)  # of 1, d and d^2: the sum matters most


class NoisyOutcomes(NoisyQuery):
    """
    A row adds `coverage_unit` to one of (covered, missed), and `comparison_units` times
    (1, d, d^2), where d in [-1, 1] is the model's squared error less the older one's, in units of
    a full miss. The units' squares add up to 1, so one customer moves the answer by at most 1.
    """

    kind: ClassVar[str] = "noisy outcomes"
    purpose: ClassVar[str] = "Totals of how the network's model did on later outcomes, with noise"

    model: PooledModel
    older: PooledModel | None = None

    @property
    def is_monitoring(self) -> bool:
        return True

    @property
    def coverage_unit(self) -> float:
        if self.model.thresholds is None:
            return 0.0
        return math.sqrt(0.5) if self.older else 1.0

    @property
    def comparison_units(self) -> Floats:
        units: Floats = _COMPARISON * math.sqrt(1 - self.coverage_unit**2)
        return units

    def summed_shapes(self) -> Shapes:
        return {"coverage": (2,), "comparison": (3,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        coverage, comparison = np.zeros(2), np.zeros(3)
        level, thresholds = _own_level(self.model, state), self.model.thresholds
        if level is not None and thresholds is not None:
            region = _predictive(self.model, schema, rows, level).region(thresholds)
            covered = region.covers(rows.y)
            coverage = np.array([weights @ covered, weights @ ~covered])
        if self.older:
            # Only the latest training's level is kept, so to be fair neither version gets one.
            after, before = (_predictive(m, schema, rows) for m in (self.model, self.older))
            gap = after.squared_error(rows.y) - before.squared_error(rows.y)
            d = np.clip(np.nan_to_num(gap / (_FULL_MISS**2 * before.variance)), -1, 1)
            comparison = np.array([weights.sum(), weights @ d, weights @ d**2])
        return {
            "coverage": self.coverage_unit * coverage,
            "comparison": self.comparison_units * comparison,
        }


def _own_level(model: PooledModel, state: RunState) -> Floats | None:
    """The thresholds assume it. None at a business whose latest training was not this model's."""
    design = state.get(Design)
    terms = model.release.thresholds if model.release else None
    if terms is None or design is None or design.encoder.fingerprint != model.encoder.fingerprint:
        return None
    return OwnLevel.of(state, model.family.blocks).level - terms.level_centre


def _predictive(
    model: PooledModel, schema: Schema, rows: Rows, level: Floats | float = 0.0
) -> Predictive:
    values = align(rows, schema, model.layout).values
    f = np.nan_to_num(model.encoder.encode(values) @ model.population.mean.T + level)
    terms = model.release.thresholds if model.release else None
    dispersion, inflation = (terms.dispersion, terms.inflation) if terms else (1.0, 1.0)
    return model.family.predict(
        Scores.known(f), dispersion, model.layout.exposure(values), inflation
    )

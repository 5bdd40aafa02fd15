"""What a private run keeps at a business: the features in use, and its own noisy level."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from smallpool_shared.arrays import Floats
from smallpool_shared.clipping import clip_rows
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import Observations, Residuals
from smallpool_shared.folds import held_out
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.sums.noisy_query import NoisyQuery
from smallpool_shared.sums.run_state import RunState, WritableRunState
from smallpool_shared.wire.records import Record


class Design(Record):
    """A row's features x (p,) count in a sum as z = S x, clipped to length 1, for S (r, p)."""

    kind: ClassVar[str] = "design"

    settings: Settings
    encoder: Encoder
    preconditioner: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        shape = self.preconditioner.shape
        if shape[1:] != (len(self.encoder),) or max(shape) > MAX_FEATURES:
            raise ValueError("the preconditioner does not fit the features")
        return self

    def clipped(self, x: Floats) -> Floats:
        return clip_rows(x @ self.preconditioner.T)


class OwnLevel(Record):
    """
    A business's intercept (K,), from noisy steps alone. `estimate` and its `precision` are what the
    steps say, and `level` is that pulled towards the others'. So are `rows` and `rows_precision`.
    """

    kind: ClassVar[str] = "own level"

    level: Floats
    estimate: Floats
    precision: Floats
    rows: float = 0.0
    rows_precision: float = 0.0

    @classmethod
    def of(cls, state: RunState, blocks: int) -> "OwnLevel":
        zeros = np.zeros(blocks)
        return state.get(cls) or cls(level=zeros, estimate=zeros, precision=zeros)


class Scored(NamedTuple):
    """Rows under the shared model and the noisy level. Each depends on no other row."""

    family: Family
    observed: Observations
    x: Floats  # (n, p)
    scores: Floats  # (n, K)
    residuals: Residuals


class DesignQuery(NoisyQuery):
    """A design is large, so only the first query that uses it brings it."""

    design: Design | None = None

    def prepare(self, schema: Schema, state: WritableRunState) -> None:
        if self.design:
            state.put(self.design)

    def fitted(self, rows: Rows, weights: Floats, state: RunState) -> Floats:
        """The weights, with none for rows that are kept for calibration."""
        return weights * ~held_out(rows, state.need(Design).settings)


class ModelQuery(DesignQuery):
    """A query about the shared coefficients `mean` (K, p)."""

    mean: Floats
    huber_delta: float = Field(gt=0)

    def scored(self, schema: Schema, rows: Rows, state: RunState) -> Scored:
        encoder = state.need(Design).encoder
        family = encoder.family(schema.target)
        if self.mean.shape != (family.blocks, len(encoder)):
            raise ValueError("the coefficients do not fit the features")
        x, observed = encoder.encode(rows.values), schema.observations(rows)
        scores = np.nan_to_num(x @ self.mean.T + OwnLevel.of(state, family.blocks).level)
        values, slopes, unclipped = family.bounded_residual(observed, scores, self.huber_delta)
        # The guarantee must not rest on a family's arithmetic.
        residuals = Residuals(clip_rows(values), clip_rows(slopes), unclipped.astype(bool))
        return Scored(family, observed, x, scores, residuals)

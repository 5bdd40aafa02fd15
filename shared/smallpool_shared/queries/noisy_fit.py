"""The noisy curvature and gradients, from which a private run's coefficients come."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import pack
from smallpool_shared.queries.design import Design, DesignQuery, ModelQuery
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import Parts, Shapes
from smallpool_shared.sums.run_state import RunState

# How a row's unit length is divided in a gradient query.
SLOPE_WEIGHT = 0.14
GRADIENT_WEIGHT = math.sqrt(1 - 2 * SLOPE_WEIGHT**2)


def entry_weights(width: int) -> Floats:
    """For a packed matrix: an entry off the diagonal stands for two, so it carries sqrt(2)."""
    return pack(np.sqrt(2 - np.eye(width)))


class NoisyCurvature(DesignQuery):
    """A row adds z z' for its clipped features z (width,). Sensitivity: |z|^2 <= 1."""

    kind: ClassVar[str] = "noisy curvature"
    purpose: ClassVar[str] = "A summary of how the columns vary together, with noise"

    width: int = Field(gt=0)

    def summed_shapes(self) -> Shapes:
        return {"products": (self.width * (self.width + 1) // 2,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        design = state.need(Design)
        if len(design.preconditioner) != self.width:  # one number would be copied to every entry
            raise ValueError("the width does not fit the preconditioner")
        z = design.clipped(design.encoder.encode(rows.values))
        products = (z.T * self.fitted(rows, weights, state)) @ z
        return {"products": pack(products) * entry_weights(self.width)}


class NoisyGradient(ModelQuery):
    """
    A row adds r z' for its bounded residual r (K,) and clipped features z (width,), r's slope, and
    whether the Huber delta left r whole. Sensitivity: each has length at most 1, and the squares
    of their weights add up to 1.
    """

    kind: ClassVar[str] = "noisy gradient"
    purpose: ClassVar[str] = "A summary of how the columns relate to the outcome, with noise"

    width: int = Field(gt=0)

    def summed_shapes(self) -> Shapes:
        blocks = self.mean.shape[:1]
        return {"gradient": (*blocks, self.width), "slope": blocks, "unclipped": (1,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        scored, weights = self.scored(schema, rows, state), self.fitted(rows, weights, state)
        z, residuals = state.need(Design).clipped(scored.x), scored.residuals
        return {
            "gradient": GRADIENT_WEIGHT * (residuals.values.T * weights) @ z,
            "slope": SLOPE_WEIGHT * weights @ residuals.slopes,
            "unclipped": SLOPE_WEIGHT * weights @ residuals.unclipped[:, None],
        }

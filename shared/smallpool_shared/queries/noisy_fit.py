"""The noisy curvature and gradients, from which a private run's coefficients come."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.clipping import clip_rows
from smallpool_shared.inference.linalg import pack
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.privacy.run_state import RunState
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import Parts, Shapes

# How a row's unit length is divided in a gradient query.
SLOPE_WEIGHT = 0.2
GRADIENT_WEIGHT = math.sqrt(1 - SLOPE_WEIGHT**2)


def entry_weights(width: int) -> Floats:
    """For a packed matrix: an entry off the diagonal stands for two, so it carries sqrt(2)."""
    return pack(np.sqrt(2 - np.eye(width)))


class NoisyCurvature(NoisyQuery):
    """A row adds z z', where z is its features times `stretch`, clipped to length 1."""

    kind: ClassVar[str] = "noisy curvature"
    purpose: ClassVar[str] = "A summary of how the columns vary together, with noise"

    encoder: Encoder
    stretch: Floats

    def summed_shapes(self) -> Shapes:
        width = len(self.encoder)
        return {"products": (width * (width + 1) // 2,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        z = clip_rows(self.encoder.encode(rows.values) * self.stretch.reshape(len(self.encoder)))
        return {"products": pack((z.T * weights) @ z) * entry_weights(len(self.encoder))}


class NoisyGradient(NoisyQuery):
    """A row adds r z' and r's slope, where r is its bounded residual under `mean` (K, p)."""

    kind: ClassVar[str] = "noisy gradient"
    purpose: ClassVar[str] = "A summary of how the columns relate to the outcome, with noise"

    encoder: Encoder
    stretch: Floats
    mean: Floats
    huber_delta: float = Field(gt=0)

    def summed_shapes(self) -> Shapes:
        return {"gradient": self.mean.shape, "slope": self.mean.shape[:1]}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        family, width = self.encoder.family(schema.target), len(self.encoder)
        if self.mean.shape != (family.blocks, width):
            raise ValueError("the coefficients do not fit the features")
        x, observed = self.encoder.encode(rows.values), schema.observations(rows)
        residuals = family.bounded_residual(observed, x @ self.mean.T, self.huber_delta)
        z = clip_rows(x * self.stretch.reshape(width))
        return {
            "gradient": GRADIENT_WEIGHT * (residuals.values.T * weights) @ z,
            "slope": SLOPE_WEIGHT * weights @ residuals.slopes,
        }

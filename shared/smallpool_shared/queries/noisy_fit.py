"""The noisy curvature and gradients, from which a private run's coefficients come."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import pack
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.privacy.run_state import RunState
from smallpool_shared.privacy.scores import bounded_residuals, shortened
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
    """A row adds z z', where z is its features times `stretch`, shortened to length 1."""

    kind: ClassVar[str] = "noisy curvature"
    purpose: ClassVar[str] = "A summary of how the columns vary together, with noise"

    encoder: Encoder
    stretch: Floats

    def summed_shapes(self) -> Shapes:
        width = len(self.encoder)
        return {"products": (width * (width + 1) // 2,)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        z = shortened(self.encoder.encode(rows.values) * self.stretch.reshape(len(self.encoder)))
        return {"products": pack((z.T * weights) @ z) * entry_weights(len(self.encoder))}


class NoisyGradient(NoisyQuery):
    """A row adds r z' and r's slope, where r is its bounded residual under `mean` (K, p)."""

    kind: ClassVar[str] = "noisy gradient"
    purpose: ClassVar[str] = "A summary of how the columns relate to the outcome, with noise"

    encoder: Encoder
    stretch: Floats
    mean: Floats
    reach: float = Field(gt=0)

    def summed_shapes(self) -> Shapes:
        return {"gradient": self.mean.shape, "slope": self.mean.shape[:1]}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        likelihood, width = likelihood_for(schema.target), len(self.encoder)
        if self.mean.shape != (likelihood.blocks, width):
            raise ValueError("the coefficients do not fit the features")
        x, y = self.encoder.encode(rows.values), self.encoder.encode_target(rows.y)
        residuals = bounded_residuals(likelihood, y, x @ self.mean.T, self.reach)
        z = shortened(x * self.stretch.reshape(width))
        return {
            "gradient": GRADIENT_WEIGHT * (residuals.values.T * weights) @ z,
            "slope": SLOPE_WEIGHT * weights @ residuals.slopes,
        }

"""Noisy counts, from which a private run's scales come."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import MAX_COLUMNS, Schema
from smallpool_shared.sums.noisy_query import NoisyQuery
from smallpool_shared.sums.query import Parts, Shapes
from smallpool_shared.sums.run_state import RunState
from smallpool_shared.wire.records import Record

OUTCOME = -1


class Bins(Record):
    """
    Cell i counts the column's values in (edges[i - 1], edges[i]], modulo `period` if there is
    one. One more counts blanks.
    """

    column: int = Field(ge=OUTCOME)
    edges: Floats
    period: float = Field(0.0, ge=0)


class NoisyCounts(NoisyQuery):
    """A row adds `unit` to the count of rows, and to one cell of each of `bins`. Sensitivity: 1."""

    kind: ClassVar[str] = "noisy counts"
    purpose: ClassVar[str] = "Counts by range and category, with noise, to set the columns' scales"

    bins: tuple[Bins, ...] = Field((), max_length=2 * MAX_COLUMNS + 1)

    @property
    def unit(self) -> float:
        return 1 / math.sqrt(1 + len(self.bins))

    def summed_shapes(self) -> Shapes:
        return {"rows": (1,)} | {str(k): (b.edges.size + 2,) for k, b in enumerate(self.bins)}

    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        weights = weights * self.unit
        parts = {"rows": np.array([weights.sum()])}
        for k, bins in enumerate(self.bins):
            values = rows.y if bins.column == OUTCOME else rows.values[:, bins.column]
            values = np.floor(values) % bins.period if bins.period else values
            # On unsorted edges, a search starts from where the last row's ended.
            cells = np.searchsorted(np.sort(bins.edges, axis=None), values)
            cells[np.isnan(values)] = bins.edges.size + 1
            parts[str(k)] = np.bincount(cells, weights, bins.edges.size + 2).astype(float)
        return parts

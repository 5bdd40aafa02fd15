"""Counts, sums and sums of squares, from which the network's scales come."""

from typing import ClassVar

import numpy as np

from smallpool_shared.model.encoder import Encoder
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace

_ROWS_AT_ONCE = 1024


class Moments(Query):
    """Opens a run. The encoder maps the schema's ranges onto [-1, 1]."""

    kind: ClassVar[str] = "moments"
    purpose: ClassVar[str] = "Column totals, to put every business's numbers on one scale"
    bits: ClassVar[int] = 36

    settings: Settings
    encoder: Encoder
    labels: int

    def shapes(self) -> Shapes:
        """Powers 0, 1 and 2 of each feature where it is known, and of the outcome."""
        return {"features": (3, len(self.encoder)), "outcome": (3,), "labels": (self.labels,)}

    def answer(self, work: Workspace) -> Parts:
        work.remember(self.settings)
        rows = work.rows()
        powers = np.zeros((3, len(self.encoder)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            x = self.encoder.encode_with_blanks(rows.values[start : start + _ROWS_AT_ONCE])
            powers += [(~np.isnan(x)).sum(axis=0), np.nansum(x, axis=0), np.nansum(x * x, axis=0)]
        y = self.encoder.encode_target(rows.y)
        return {
            "features": powers,
            "outcome": np.array([len(y), y.sum(), y @ y]),
            "labels": np.equal.outer(y, range(len(work.schema.target.labels))).sum(0, dtype=float),
        }

    def check_total(self, total: Parts) -> None:
        count, first, second = total["features"]
        rows, slack = total["outcome"][0], 1e-3
        expect(np.all((count == count.round()) & (count >= 0) & (count <= rows)), "counts of rows")
        expect(np.all(second <= count + slack), "values inside the schema's ranges")
        expect(np.all(first**2 <= (second + slack) * count), "variances")
        expect(not self.labels or total["labels"].sum() == rows, "counts of outcomes")

"""Counts, sums and sums of squares, from which the network's scales come."""

from typing import ClassVar

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace

_ROWS_AT_ONCE = 1024


class Moments(Query):
    """Opens a run. The encoder maps the schema's ranges onto [-1, 1], as `ranged` does."""

    kind: ClassVar[str] = "moments"
    purpose: ClassVar[str] = "Column totals, to put every business's numbers on one scale"
    bits: ClassVar[int] = 36

    settings: Settings
    encoder: Encoder
    labels: int

    def shapes(self) -> Shapes:
        """Powers 0, 1 and 2 of each feature, the outcome and the exposure, where known."""
        outcome = {"outcome": (3,), "exposure": (3,), "labels": (self.labels,)}
        return {"features": (3, len(self.encoder))} | outcome

    def answer(self, work: Workspace) -> Parts:
        work.remember(self.settings)
        rows = work.rows()
        powers = np.zeros((3, len(self.encoder)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            x = self.encoder.encode_with_blanks(rows.values[start : start + _ROWS_AT_ONCE])
            powers += _powers(x)
        exposure = np.zeros(0)
        if (index := work.schema.exposure_column) is not None:
            column = work.schema.columns[index]
            exposure = ranged(rows.values[:, index], column.low, column.high)
        return {
            "features": powers,
            "outcome": _powers(ranged(rows.y, *family_for(work.schema.target).bounds)),
            "exposure": _powers(exposure),
            "labels": np.equal.outer(rows.y, range(self.labels)).sum(0, dtype=float),
        }

    def check_total(self, total: Parts) -> None:
        count, first, second = total["features"]
        rows, slack = total["outcome"][0], 1e-3
        expect(np.all((count == count.round()) & (count >= 0) & (count <= rows)), "counts of rows")
        expect(np.all(second <= count + slack), "values inside the schema's ranges")
        expect(np.all(first**2 <= (second + slack) * count), "variances")
        expect(not self.labels or total["labels"].sum() == rows, "counts of outcomes")


def ranged(values: FloatsWithBlanks, low: float, high: float) -> FloatsWithBlanks:
    return np.clip((2 * values - low - high) / (high - low), -1, 1)


def _powers(x: FloatsWithBlanks) -> Floats:
    return np.array([(~np.isnan(x)).sum(axis=0), np.nansum(x, axis=0), np.nansum(x * x, axis=0)])

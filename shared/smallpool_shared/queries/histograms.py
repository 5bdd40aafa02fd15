"""How numbers are distributed, from which the bends of shared curves come."""

from typing import ClassVar

import numpy as np

from smallpool_shared.model.encoder import Encoder
from smallpool_shared.sums.query import Parts, Query, Shapes, expect_counts
from smallpool_shared.sums.workspace import Workspace

# In standard deviations: fine near the mean, where a skewed column has most of its rows.
EDGES = 0.25 * np.sinh(np.linspace(-4, 4, 257))


class Histograms(Query):
    """Bin i of a feature counts its values in (EDGES[i - 1], EDGES[i]]."""

    kind: ClassVar[str] = "histograms"
    purpose: ClassVar[str] = "Counts of each number by range, to place the bends of shared curves"
    bits: ClassVar[int] = 0

    encoder: Encoder

    def shapes(self) -> Shapes:
        return {"counts": (len(self.encoder), len(EDGES) + 1)}

    def answer(self, work: Workspace) -> Parts:
        if len(self.encoder) > len(work.schema.columns):
            raise ValueError("there are more histograms than columns")
        counts = [
            np.bincount(np.searchsorted(EDGES, x[~np.isnan(x)]), minlength=len(EDGES) + 1)
            for x in self.encoder.encode_with_blanks(work.rows().values).T
        ]
        return {"counts": np.array(counts, dtype=float)}

    def check_total(self, total: Parts) -> None:
        expect_counts(total["counts"])

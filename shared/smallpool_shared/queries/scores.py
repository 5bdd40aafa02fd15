"""Conformal scores, from which the pooled thresholds come."""

from typing import ClassVar

from smallpool_shared.inference.conformal import BIN_EDGES, group_count, histogram
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.sums.query import Parts, Query, Shapes, expect_counts
from smallpool_shared.sums.workspace import Workspace


class ScoreCounts(Query):
    kind: ClassVar[str] = "scores"
    purpose: ClassVar[str] = "Counts of how far off the model is, to size its margins of error"
    bits: ClassVar[int] = 0

    model: PooledModel

    def shapes(self) -> Shapes:
        groups = group_count(self.model.layout.target, self.model.settings)
        return {"counts": (groups, len(BIN_EDGES))}

    def answer(self, work: Workspace) -> Parts:
        return {"counts": histogram(work.calibration(self.model), self.shapes()["counts"][0])}

    def check_total(self, total: Parts) -> None:
        expect_counts(total["counts"])

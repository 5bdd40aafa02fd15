"""How well each mixture of the two boosters predicts rows that it did not learn from."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.queries.grow import folded_rows, left_out_scores
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.trees.blend import OwnBoosters, SharedTrees, Weights


class Weigh(Query):
    kind: ClassVar[str] = "weigh"
    purpose: ClassVar[str] = "The total error of a few mixtures of the models, to choose one"

    trees: SharedTrees
    mixtures: tuple[Weights, ...] = Field(min_length=1, max_length=64)

    def shapes(self) -> Shapes:
        return {"loss": (len(self.mixtures),), "rows": ()}

    def answer(self, work: Workspace) -> Parts:
        rows, hierarchy = folded_rows(work), left_out_scores(work)
        boosters = OwnBoosters.fit(self.trees, work.rows().values, rows, hierarchy)
        blends = (boosters.unseen(weights, hierarchy) for weights in self.mixtures)
        losses = [rows.family.total_loss(rows.observed, blend) for blend in blends]
        return {"loss": np.array(losses), "rows": np.array(rows.observed.weights.sum())}

    def check_total(self, total: Parts) -> None:
        expect(total["loss"].min() >= 0 and bool(total["rows"] > 0), "losses")

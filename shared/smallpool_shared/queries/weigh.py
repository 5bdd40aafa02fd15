"""How well each mixture of the two lanes of trees predicts rows that it did not learn from."""

from typing import ClassVar

import numpy as np

from smallpool_shared.queries.grow import folded_rows, left_out_scores
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.trees.blend import OwnLanes, SharedTrees

SHARES = np.linspace(0, 1, 11)


class Weigh(Query):
    kind: ClassVar[str] = "weigh"
    purpose: ClassVar[str] = "The total error of eleven mixtures of the models, to choose one"

    trees: SharedTrees

    def shapes(self) -> Shapes:
        return {"loss": SHARES.shape, "rows": ()}

    def answer(self, work: Workspace) -> Parts:
        rows, hierarchy = folded_rows(work), left_out_scores(work)
        lanes = OwnLanes.fit(self.trees, work.rows().values, rows, hierarchy)
        losses = [rows.likelihood.loss(rows.y, lanes.unseen(share, hierarchy)) for share in SHARES]
        return {"loss": np.sum(losses, axis=1), "rows": np.array(float(len(rows.y)))}

    def check_total(self, total: Parts) -> None:
        expect(total["loss"].min() >= 0 and bool(total["rows"] > 0), "losses")

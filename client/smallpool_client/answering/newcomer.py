"""The model of a business that took no part in training."""

import numpy as np

from smallpool_client.answering.member import Member
from smallpool_client.local.model import LocalModel
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows


def adapt_newcomer(model: PooledModel, rows: Rows | None = None) -> LocalModel:
    """Without rows of its own, it is the network's view of a typical business."""
    if rows is None:
        values = np.zeros((0, len(model.layout.columns)))
        rows = Rows(values=values, y=np.zeros(0), keys=np.zeros(0, dtype=np.uint64))
    return Member(model.layout, rows).adapt(model)

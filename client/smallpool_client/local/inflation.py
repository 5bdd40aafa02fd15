"""How much larger a business's errors are than its model expects."""

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.numbers import NumberPredictive
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.schema.rows import Rows
from smallpool_shared.wire.records import Record

_PRIOR_ROWS = 2


class Inflation(Record):
    """A factor on the predictive variance of a number."""

    level: float = 1.0

    def at(self, values: FloatsWithBlanks) -> Floats:
        return np.full(len(values), self.level)


def fit_inflation(left_out: Predictive, rows: Rows) -> tuple[Inflation, Floats]:
    """Also each row's factor (n,) from the others: its own error must not set its yardstick."""
    if not isinstance(left_out, NumberPredictive):
        return Inflation(), np.ones(len(rows))
    squares = left_out.pearson(rows.y) ** 2
    total, count = squares.sum() + _PRIOR_ROWS, len(rows) + _PRIOR_ROWS
    return Inflation(level=total / count), (total - squares) / (count - 1)

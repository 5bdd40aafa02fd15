"""
Which outcomes came after the last private training. Each customer's own rows decide.

A customer with one row is later if they are new: counting those whose outcome changed would select
on the outcome. One with several, such as a shop's weeks, has a later outcome in each new row.
"""

from typing import ClassVar

import numpy as np

from smallpool_client.answering.customers import Customers
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Words
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import scramble
from smallpool_shared.wire.records import Record


class TrainedOn(Record):
    """For each row, its key, and a mark that stands for the key with the values."""

    kind: ClassVar[str] = "trained on"

    keys: Words
    marks: Words

    @classmethod
    def of(cls, rows: Rows) -> "TrainedOn":
        return cls(keys=rows.keys, marks=rows.keys ^ scramble(keys_from_values(rows.values)))

    def without(self, keys: Words) -> "TrainedOn":
        keep = ~np.isin(self.keys, keys)
        return TrainedOn(keys=self.keys[keep], marks=self.marks[keep])

    def later(self, rows: Rows) -> Rows:
        has_several = Customers.of(rows).shares < 1
        is_new_row = has_several & ~np.isin(TrainedOn.of(rows).marks, self.marks)
        return rows.take(is_new_row | ~np.isin(rows.keys, self.keys))

"""
Which outcomes came after the last private training. Each customer's own rows decide.

A customer with one row is later if they are new: counting those whose outcome changed would select
on the outcome. One with several, such as a shop's weeks, has a later outcome in each new row.

Rows without an ID are known by their values, so alike ones stand in for each other: those beyond
the number that were trained on are later. One of them can then put one row into the count and take
another out, so each weighs a half.
"""

from typing import ClassVar

import numpy as np

from smallpool_client.answering.customers import Customers, repeats_before
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Words
from smallpool_shared.folds import scramble
from smallpool_shared.schema.rows import Rows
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
        customers, known = Customers.of(rows), np.sort(self.keys)
        trained = np.searchsorted(known, rows.keys, "right") - np.searchsorted(known, rows.keys)
        is_new_row = (customers.shares < 1) & ~np.isin(TrainedOn.of(rows).marks, self.marks)
        is_later = np.where(
            customers.has_id, is_new_row | (trained == 0), repeats_before(rows.keys) >= trained
        )
        weight = np.where(customers.has_id, 1.0, 0.5)
        if rows.weight is not None:
            weight *= np.minimum(rows.weight, 1)
        return rows.replace(weight=weight).take(is_later)

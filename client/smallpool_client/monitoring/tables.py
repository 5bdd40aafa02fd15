"""The monitor's rows in memory, as an array for each column."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers, Words
from smallpool_shared.folds import scramble
from smallpool_shared.wire.records import Record

Mask = NDArray[np.bool_]

NONE = -1  # in place of a version or a day
UNSENT, WITHDRAWN = 0, -1  # in place of a batch's number


class Table(Record):
    """`keys` stand for customers, and `contents` for the values of their rows."""

    keys: Words
    contents: Words

    def __len__(self) -> int:
        return len(self.keys)

    def marks(self) -> Words:
        """Equal for the same customer with the same values."""
        return self.keys ^ scramble(self.contents)

    def take(self, which: Mask | NDArray[np.intp] | slice) -> Self:
        return self.model_copy(update={name: column[which] for name, column in vars(self).items()})

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        # An empty table does not know the length of its vectors.
        names, tables = cls.model_fields, [table for table in tables if table] or tables
        return cls(**{name: np.concatenate([getattr(t, name) for t in tables]) for name in names})


class Known(Table):
    """Every row seen with an outcome. `stands` is 0 once the customer's outcome is blank again."""

    stands: Integers


class Scored(Table):
    """
    Predictions. `expected` is as in a Forecast. `margins` is its region's `array`.
    """

    values: FloatsWithBlanks
    expected: Floats
    margins: FloatsWithBlanks

    def flagged(self) -> Mask:
        """For a binary outcome, the set holds the event alone, so the advice was to act."""
        is_flagged: Mask = (self.margins[:, 0] == 0) & (self.margins[:, 1] == 1)
        return is_flagged


class Index(Table):
    """
    Logged predictions without their vectors, oldest first. One `is_open` unless its outcome was
    already known. `as_of` is an order log's last day, `width` counts columns, and `size` bytes.
    """

    id: Integers
    call: Integers
    is_open: Integers
    at: Floats
    model_version: Integers
    as_of: Integers
    width: Integers
    size: Integers

    def of_latest_call(self) -> Mask:
        """Each customer's predictions from the last time that they were scored."""
        distinct, customer = np.unique(self.keys, return_inverse=True)
        latest = np.zeros(len(distinct))
        np.maximum.at(latest, customer, self.at)
        return np.equal(self.at, latest[customer])


class Outcomes(Table):
    """
    Predictions with the outcome `y` that followed, oldest first. `usual_loss` is the model's mean
    loss on its own left-out rows. `difference` is the loss of version `newer` less that
    of `older`. `arrived_under` is the version that was then in use. The batches are those in which
    a row is shared, for coverage and for that difference.
    """

    model_version: Integers
    predicted_at: Floats
    arrived_at: Floats
    arrived_under: Integers
    y: Floats
    expected: Floats
    covered: Integers
    flagged: Integers
    usual_loss: FloatsWithBlanks
    newer: Integers
    older: Integers
    difference: Floats
    coverage_batch: Integers
    comparison_batch: Integers

    def without(self, is_gone: Mask) -> Self:
        """The rest of a batch is never shared again: two totals would differ by those gone."""
        withdrawn = {}
        for name in ("coverage_batch", "comparison_batch"):
            batch = getattr(self, name)
            is_broken = np.isin(batch, batch[is_gone]) & (batch != UNSENT)
            withdrawn[name] = np.where(is_broken, WITHDRAWN, batch)
        return self.model_copy(update=withdrawn).take(~is_gone)


def first_of_each(words: Words) -> NDArray[np.intp]:
    return np.sort(np.unique(words, return_index=True)[1])


def last_of_each(words: Words) -> NDArray[np.intp]:
    return len(words) - 1 - first_of_each(words[::-1])[::-1]


def find(wanted: Words, among: Words) -> NDArray[np.intp]:
    """The last place of each of `wanted` in `among`, or NONE."""
    if not len(among):
        return np.full(len(wanted), NONE)
    order = np.argsort(among, kind="stable")
    places = order[np.searchsorted(among[order], wanted, side="right") - 1]
    return np.where(among[places] == wanted, places, NONE)

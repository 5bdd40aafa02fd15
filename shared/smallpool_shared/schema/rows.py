"""A business's table once it follows the schema."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import FloatsWithBlanks, Words
from smallpool_shared.wire.records import Record

UNSEEN = -1.0


class Rows(Record):
    """
    values (n, columns), in the schema's order, NaN where blank or absent: a number as it is, a
        boolean as 0 or 1, a date as days since 1970-01-01, a category as its index or UNSEEN.
    y (n,), NaN where the outcome is not known: a label's index, or the number.
    keys (n,): a hash of the row's identifier, or of its values where it has none. It follows the
        customer across versions of the file, and never leaves the business.
    """

    kind: ClassVar[str] = "rows"

    values: FloatsWithBlanks
    y: FloatsWithBlanks
    keys: Words

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "Rows":
        return Rows(values=self.values[which], y=self.y[which], keys=self.keys[which])

    def labelled(self) -> "Rows":
        return self.take(~np.isnan(self.y))


def holds_label_alone(y: FloatsWithBlanks) -> NDArray[np.bool_]:
    """For known labels (n,), whether each row is the only one with its own."""
    labels = y.astype(np.intp)
    is_alone: NDArray[np.bool_] = np.bincount(labels)[labels] == 1
    return is_alone

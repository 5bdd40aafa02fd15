"""A business's table once it follows the schema."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Words
from smallpool_shared.wire.records import Record

UNSEEN = -1.0


class Rows(Record):
    """
    values (n, columns), in the schema's order, NaN where blank or absent: a number as it is, a
        boolean as 0 or 1, a date as days since 1970-01-01, a category as its index or UNSEEN.
    y (n,), NaN where the outcome is not known: a label's index, or the number.
    keys (n,): a hash of the row's identifier, or of its values where it has none. It follows the
        customer across versions of the file, and never leaves the business.
    weight (n,), if given: a row of weight w counts as w rows in a fit.

    An exposure is one of the columns: see `Schema.observations`.
    """

    kind: ClassVar[str] = "rows"

    values: FloatsWithBlanks
    y: FloatsWithBlanks
    keys: Words
    weight: Floats | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weight is not None and (
            self.weight.shape != self.y.shape or np.any(self.weight < 0)
        ):
            raise ValueError("each row needs a weight of zero or more")
        return self

    @classmethod
    def joined(cls, *parts: "Rows") -> "Rows":
        arrays = zip(*((part.values, part.y, part.keys) for part in parts), strict=True)
        values, y, keys = map(np.concatenate, arrays)
        if all(part.weight is None for part in parts):
            return cls(values=values, y=y, keys=keys)
        weights = [np.ones(len(part)) if part.weight is None else part.weight for part in parts]
        return cls(values=values, y=y, keys=keys, weight=np.concatenate(weights))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "Rows":
        return Rows(**{name: None if array is None else array[which] for name, array in self})

    def replace(self, **arrays: NDArray[Any] | None) -> "Rows":
        """The same rows, with other values, outcomes or weights."""
        return Rows(**vars(self) | arrays)

    def labelled(self) -> "Rows":
        return self.take(~np.isnan(self.y))

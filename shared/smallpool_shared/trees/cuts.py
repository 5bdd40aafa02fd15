"""The yes-or-no questions that trees ask of a row."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.wire.records import Record

MAX_CUTS = 10_000


class Cut(NamedTuple):
    """Whether low < v <= high, for a column's value v, taken modulo `period` if there is one."""

    column: int
    low: float
    high: float = np.inf
    blank: bool = False  # the answer for a blank
    period: float = 0.0

    @classmethod
    def equals(cls, column: int, code: float, blank: bool = False) -> "Cut":
        return cls(column, code - 0.5, code + 0.5, blank)

    @classmethod
    def is_blank(cls, column: int) -> "Cut":
        return cls(column, 0.0, 0.0, blank=True)


class Cuts(Record):
    """S cuts, as one array (S,) for each field of a `Cut`."""

    column: Integers
    low: FloatsWithBlanks
    high: FloatsWithBlanks
    blank: Integers
    period: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        arrays = (self.column, self.low, self.high, self.blank, self.period)
        if {array.shape for array in arrays} != {(self.column.size,)}:
            raise ValueError("the cuts' arrays differ in length")
        if not 0 < len(self) <= MAX_CUTS or self.column.min() < 0:
            raise ValueError(f"expected 1 to {MAX_CUTS} cuts, each on a column")
        return self

    @classmethod
    def of(cls, cuts: Iterable[Cut]) -> "Cuts":
        column, low, high, blank, period = np.array(list(cuts), dtype=float).T.copy()
        column, blank = column.astype(np.int64), blank.astype(np.int64)
        return cls(column=column, low=low, high=high, blank=blank, period=period)

    def __len__(self) -> int:
        return len(self.column)

    def answers(self, values: FloatsWithBlanks) -> NDArray[np.uint8]:
        """0 or 1 (S, n), for values (n, columns)."""
        v = np.ascontiguousarray(values.T)[self.column]
        repeats = self.period > 0
        v[repeats] %= self.period[repeats, None]
        is_inside = (v > self.low[:, None]) & (v <= self.high[:, None])
        return (is_inside | (np.isnan(v) & (self.blank[:, None] > 0))).view(np.uint8)

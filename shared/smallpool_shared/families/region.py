"""Where each of n rows' outcomes may lie: a set of labels, or an interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, FloatsWithBlanks

Columns = dict[str, NDArray[Any]]


class Region(ABC):
    @abstractmethod
    def covers(self, y: Floats) -> NDArray[np.bool_]:
        """(n,)."""

    @property
    @abstractmethod
    def size(self) -> FloatsWithBlanks:
        """(n,): the labels in a set, or the width of an interval."""

    @property
    @abstractmethod
    def array(self) -> FloatsWithBlanks:
        """(n, m), to store, slice or join. `Family.region_from` reads it."""

    @abstractmethod
    def columns(self) -> Columns:
        """As in the table of predictions."""


@dataclass(frozen=True)
class LabelSet(Region):
    labels: tuple[str, ...]
    members: NDArray[np.bool_]  # (n, classes), never empty
    borderline: NDArray[np.bool_]  # (n,): the set was empty, so it holds the likeliest label

    def covers(self, y: Floats) -> NDArray[np.bool_]:
        return self.members[np.arange(len(y)), y.astype(np.intp)]

    @property
    def size(self) -> FloatsWithBlanks:
        return np.asarray(self.members.sum(axis=1), dtype=float)

    @property
    def array(self) -> FloatsWithBlanks:
        return self.members.astype(float)

    def columns(self) -> Columns:
        labels, bits = np.array(self.labels, dtype=object), 1 << np.arange(len(self.labels))
        codes, where = np.unique(self.members @ bits, return_inverse=True)
        sets = ["|".join(labels[(code & bits) > 0]) for code in codes]
        return {"conformal_set": np.array(sets, dtype=object)[where]}


@dataclass(frozen=True)
class Interval(Region):
    low: FloatsWithBlanks
    high: FloatsWithBlanks

    def covers(self, y: Floats) -> NDArray[np.bool_]:
        return np.logical_and(self.low <= y, y <= self.high)

    @property
    def size(self) -> FloatsWithBlanks:
        return self.high - self.low

    @property
    def array(self) -> FloatsWithBlanks:
        return np.column_stack([self.low, self.high])

    def columns(self) -> Columns:
        return {"conformal_low": self.low, "conformal_high": self.high}

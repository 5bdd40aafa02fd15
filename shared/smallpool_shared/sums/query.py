"""What a coordinator may ask: data that fixes the shape of a vector, never code."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.records import Record

if TYPE_CHECKING:
    from smallpool_shared.sums.workspace import Workspace

Shapes = Mapping[str, tuple[int, ...]]
Parts = Mapping[str, Floats]


class Query(Record):
    """A subclass sets `kind` and `purpose`, and is listed in `queries.registry`."""

    purpose: ClassVar[str]  # in plain words, for the member's ledger
    bits: ClassVar[int] = 24  # answers are multiples of 2^-bits
    # Fine enough that one business's answer can show a row, so two rosters must never sum it.
    # After a dropout, members answer it with zeros.
    for_one_roster: ClassVar[bool] = False

    @abstractmethod
    def shapes(self) -> Shapes:
        """The name and shape of each part of an answer."""

    @abstractmethod
    def answer(self, work: "Workspace") -> Parts:
        """One member's parts. This runs at the business, behind its disclosure rules."""

    def check_total(self, total: Parts) -> None:
        """Raise SmallpoolError if honest members could not have produced this total."""

    def check_against_roster(self, total: Parts, members: int) -> None:
        """The same, for bounds that grow with the number of members."""

    @property
    def is_monitoring(self) -> bool:
        """Whether it belongs to a check of later outcomes, not to a training."""
        return False

    def size(self) -> int:
        return size_of(self.shapes())

    def flatten(self, parts: Parts) -> Floats:
        return flatten(self.shapes(), parts)

    def unflatten(self, vector: Floats) -> Parts:
        return unflatten(self.shapes(), vector)


def size_of(shapes: Shapes) -> int:
    return sum(math.prod(shape) for shape in shapes.values())


def flatten(shapes: Shapes, parts: Parts) -> Floats:
    flat = [np.reshape(parts[name], shape).ravel() for name, shape in shapes.items()]
    return np.concatenate([np.zeros(0), *flat])


def unflatten(shapes: Shapes, vector: Floats) -> Parts:
    parts, start = {}, 0
    for name, shape in shapes.items():
        end = start + math.prod(shape)
        parts[name], start = vector[start:end].reshape(shape), end
    return parts


def expect(holds: bool | np.bool_, what: str) -> None:
    """A check on a total. Masks hide which member broke it."""
    if not holds:
        raise SmallpoolError(
            f"The members' total has impossible {what}, so a member is faulty and nothing was "
            "published. Train again; if it recurs, ask members to run `client check` and upgrade."
        )


def expect_counts(counts: Floats) -> None:
    expect(np.all((counts >= 0) & (counts < 2**40)), "counts")

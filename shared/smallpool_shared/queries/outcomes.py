"""How predictions turned out, on outcomes that arrived after they were made."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.sums.query import Parts, Query, Shapes, expect, expect_counts
from smallpool_shared.sums.workspace import Workspace

MAX_VERSIONS = 6


class Batch(NamedTuple):
    """
    Outcomes that only ever leave together, one of `values` (n,) for each. With an `older` version
    a value is `version`'s loss less that one's, in [-1, 1]. Without, it is 1 if covered, else 0.
    """

    version: int
    older: int | None
    values: Floats


class OutcomeTotals(Query):
    """
    coverage[i] is (outcomes, covered) in batches that filled while versions[i] was in use.
    comparison[i, j] is (outcomes, sum d, sum d^2), where d is the loss of versions[i] less that of
    versions[j], its predecessor. The query holds no model, so it cannot single out a row.
    """

    kind: ClassVar[str] = "outcome totals"
    purpose: ClassVar[str] = "Totals of how predictions turned out, to check the model"
    bits: ClassVar[int] = 32

    versions: tuple[int, ...] = Field(min_length=1, max_length=MAX_VERSIONS)

    @property
    def is_monitoring(self) -> bool:
        return True

    def shapes(self) -> Shapes:
        count = len(self.versions)
        return {"coverage": (count, 2), "comparison": (count, count, 3)}

    def answer(self, work: Workspace) -> Parts:
        raise Refusal("this query is answered from the log of predictions, not from training rows")

    def summed(self, batches: Iterable[Batch]) -> Parts:
        parts = {name: np.zeros(shape) for name, shape in self.shapes().items()}
        place = {version: index for index, version in enumerate(self.versions)}
        for version, older, values in batches:
            if version in place and older is None:
                parts["coverage"][place[version]] += len(values), (values > 0).sum()
            elif version in place and older in place:
                d = np.clip(values, -1, 1)
                parts["comparison"][place[version], place[older]] += len(d), d.sum(), d @ d
        return parts

    def check_total(self, total: Parts) -> None:
        (outcomes, covered), (pairs, sums, squares) = total["coverage"].T, total["comparison"].T
        for counts in (outcomes, covered, outcomes - covered, pairs, squares, pairs - squares):
            expect_counts(counts)
        expect(np.all(np.abs(sums) <= pairs), "differences in loss")

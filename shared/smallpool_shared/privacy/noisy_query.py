"""A query whose answer leaves a business only with noise."""

import math
from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.accounting import noise_scale, rho_of
from smallpool_shared.privacy.policy import Epsilon
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.wire.records import Record

MAX_NOISY_WORDS = 100_000  # exact noise takes about 10 microseconds a number


class Price(Record):
    """The run still means to spend the share `left` of epsilon's cost, and `part` of that now."""

    epsilon: Epsilon
    left: float = Field(ge=1e-4, le=1)
    part: float = Field(ge=1e-3, le=1)

    @property
    def rho(self) -> float:
        return rho_of(self.epsilon) * self.left * self.part


class NoisyQuery(Query):
    """
    The answer is sum_i w_i f(row_i) with |f| <= 1 in the L2 norm, whatever the query and the row
    hold, and f sees no other row. Its last number, `noise`, is the member's share of the noise's
    variance, which depends on no row.
    """

    bits: ClassVar[int] = 24

    price: Price

    @abstractmethod
    def summed_shapes(self) -> Shapes:
        """The parts of f."""

    @abstractmethod
    def summed(self, schema: Schema, rows: Rows, weights: Floats) -> Parts:
        """sum_i w_i f(row_i). Whether it raises may depend on the query, never on the rows."""

    def shapes(self) -> Shapes:
        return {**self.summed_shapes(), "noise": (1,)}

    def answer(self, work: Workspace) -> Parts:
        raise Refusal("this query is answered only with noise")

    def check_against_roster(self, total: Parts, members: int) -> None:
        expect(1 <= total["noise"][0] <= members, "noise")

    def sensitivity(self) -> float:
        """In words. Rounding moves each by at most 1, and floating-point error by less than 1."""
        return 2.0**self.bits + 2 * math.sqrt(self.size())

    def noise_scale(self) -> float:
        """In words: the standard deviation that the total needs."""
        return noise_scale(self.sensitivity(), self.price.rho)

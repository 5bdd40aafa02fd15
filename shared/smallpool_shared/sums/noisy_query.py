"""
The queries of a private run: a free opening, then noisy sums and noisy steps at home.

Only `summed` is ever handed rows, and it can store nothing. Its result gets noise before any other
method, or anyone else, sees it.
"""

import math
from abc import abstractmethod
from typing import ClassVar, final

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.accounting import noise_scale
from smallpool_shared.privacy.spending import LEAST_RHO, RunBudget
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import Parts, Query, Shapes, expect, size_of
from smallpool_shared.sums.run_state import RunState, WritableRunState
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.wire.records import Record

MAX_NOISY_WORDS = 100_000  # exact noise takes about 10 microseconds a number
LEAST_SHARE = 1e-4  # with LEAST_RHO, it keeps the noise from overflowing a word
MOST_RHO = 1e4  # shares of noise add up to a Gaussian only while each is many words wide


class BudgetShare(Record):
    """A run of cost `run_rho` still means to spend the share `left`, and `part` of that now."""

    run_rho: float = Field(ge=LEAST_RHO, le=MOST_RHO)
    left: float = Field(ge=LEAST_SHARE, le=1)
    part: float = Field(ge=LEAST_SHARE, le=1)

    @property
    def rho(self) -> float:
        return self.run_rho * self.left * self.part


class PrivateQuery(Query):
    """Never given a workspace, which holds rows."""

    @final
    def answer(self, work: Workspace) -> Parts:
        raise Refusal("this query is answered only with noise")


class OpenRun(PrivateQuery):
    """Depends on no row. A member that cannot afford the run refuses here, before anyone pays."""

    kind: ClassVar[str] = "open run"
    purpose: ClassVar[str] = "The number 1, to agree to the privacy that a run will cost"
    bits: ClassVar[int] = 0

    budget: RunBudget

    @property
    def is_monitoring(self) -> bool:
        return self.budget.activity == "monitoring"

    def shapes(self) -> Shapes:
        return {"present": (1,)}

    def check_against_roster(self, total: Parts, members: int) -> None:
        expect(total["present"][0] == members, "counts of members")


class NoisyQuery(PrivateQuery):
    """
    The answer is sum_i w_i f(row_i) with |f| <= 1 in the L2 norm, whatever the query, the state
    and the row hold, and f sees no other row. One customer's weights add up to at most 1, so that
    is the sensitivity. The last number, `noise`, is the member's share of the noise's variance.
    """

    bits: ClassVar[int] = 24

    share: BudgetShare

    @abstractmethod
    def summed_shapes(self) -> Shapes:
        """The parts of f."""

    @abstractmethod
    def summed(self, schema: Schema, rows: Rows, weights: Floats, state: RunState) -> Parts:
        """sum_i w_i f(row_i), for a block of rows. A row that it raises on counts for nothing."""

    def prepare(self, schema: Schema, state: WritableRunState) -> None:
        """Store what this query brings for later ones. It runs before `summed`, at each attempt."""

    def shapes(self) -> Shapes:
        return {**self.summed_shapes(), "noise": (1,)}

    def check_against_roster(self, total: Parts, members: int) -> None:
        expect(1 <= total["noise"][0] <= members, "noise")

    def squared_weight(self, attempt: int) -> float:
        """Each attempt takes `part` of what is left, so dropouts never overspend a run."""
        return (1 - self.share.part) ** attempt

    def cost(self, attempts: int) -> float:
        """The most that so many attempts cost a customer: a geometric series."""
        return self.share.run_rho * self.share.left * (1 - self.squared_weight(attempts))

    def sensitivity(self) -> float:
        """In words. Rounding moves each by at most 1, and floating-point error by less than 1."""
        return 2.0**self.bits + 2 * math.sqrt(size_of(self.summed_shapes()))

    def weights_for(self, squared: Floats) -> Floats:
        """
        The weights that cost the share `squared` of rho. Rounding does not shrink with a weight,
        so it is taken off: else tiny weights would buy its effect for nothing, again and again.
        """
        rounding = self.sensitivity() / 2.0**self.bits - 1
        bought = np.sqrt(squared)
        weights: Floats = np.maximum(bought - (1 - bought) * rounding, 0)
        return weights

    def noise_scale(self) -> float:
        """In words: the standard deviation that the sum needs."""
        return noise_scale(self.sensitivity(), self.share.rho)


class NoisyStep(NoisyQuery):
    """
    A noisy sum that stays at home. The member adds all of the noise itself, so whatever `update`
    stores or returns is post-processing. Asked again after a dropout, it repeats its answer.
    """

    @abstractmethod
    def shapes(self) -> Shapes:
        """The parts that `update` returns."""

    @abstractmethod
    def update(self, schema: Schema, noisy: Parts, noise: float, state: WritableRunState) -> Parts:
        """What to send, from `summed` with noise of standard deviation `noise` in each number."""

    def check_against_roster(self, total: Parts, members: int) -> None:
        """Nothing is known of what `update` returns."""

    def squared_weight(self, attempt: int) -> float:
        return 1.0

    def cost(self, attempts: int) -> float:
        return self.share.rho

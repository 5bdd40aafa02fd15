"""
A member's privacy accountant. It trusts the coordinator with nothing.

Whether it refuses depends on the queries, the owner's limits and the clock, never on a row. A
customer whose weight is w pays w^2 of a query's cost.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from smallpool_client.answering.budget import Budget
from smallpool_client.answering.customers import Customers
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.spending import RunBudget, Spending
from smallpool_shared.privacy.status import when
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.noisy_query import NoisyQuery
from smallpool_shared.sums.state import State
from smallpool_shared.wire.records import Record

Clock = Callable[[], float]  # Unix time


class OpenedRun(Record):
    """`spent` is the most that the run has cost any customer so far."""

    kind: ClassVar[str] = "opened run"

    name: str
    budget: RunBudget
    spent: float = 0.0


class Account:
    def __init__(
        self, state: State, own: Guarantee | None, schema: Schema, id_column: str, clock: Clock
    ) -> None:
        self.own = own
        self.clock = clock
        self._state = state
        self._keyed_by = (schema.identifiers, id_column)
        if (stored := state.get(Budget)) and stored.undated_epsilon:
            self._date(stored, Guarantee(epsilon=stored.undated_epsilon, is_yearly=False))

    def spending(self) -> Spending:
        return self._state.get(Spending) or Spending()

    def budget(self) -> Budget:
        stored = self._state.get(Budget) or Budget.starting(*self._keyed_by, 0.0)
        return stored.keyed_by(*self._keyed_by)

    def affordable_at(self, budget: RunBudget, now: float) -> float:
        spending = self.spending()
        return max(spending.affordable_at(budget, limit, now) for limit in self._limits(budget))

    def admit(self, budget: RunBudget) -> None:
        """Refuses a run that it could not pay for in full."""
        self._check_terms(budget)
        if (time := self.affordable_at(budget, now := self.clock())) > now:
            raise Refusal(f"its privacy budget for the year is spent until {when(time)}")

    def pay(
        self, run: OpenedRun, query: NoisyQuery, attempt: int, customers: Customers
    ) -> tuple[OpenedRun, Floats]:
        """The run once the query is paid for, and the weight (n,) that each row has bought."""
        self._check_terms(run.budget)  # the owner may have changed the limits since it opened
        share, guarantee, now = query.share, run.budget.guarantee, self.clock()
        planned = share.run_rho * share.left
        most = min(query.squared_weight(attempt), max(run.budget.rho - run.spent, 0) / planned)
        spending = self.spending().plus(run.name, run.budget, most * share.rho, now)
        if not all(spending.keeps(x, run.budget.activity, now) for x in self._limits(run.budget)):
            raise Refusal("its privacy budget for the year is spent")
        budget = self.budget()
        spent = np.append(budget.spent_by(customers), budget.oldest)
        squared = np.full(len(spent), most)
        if not guarantee.is_yearly:
            squared = np.clip((rho_of(guarantee.epsilon) - spent) / planned, 0, most)
        spent += squared * share.rho
        self._state.put(spending)
        self._state.put(budget.with_spent(customers, spent[:-1], float(spent[-1])))
        run = run.model_copy(update={"spent": run.spent + most * share.rho})
        return run, query.weights_for(squared[:-1]) * customers.shares

    def _limits(self, budget: RunBudget) -> list[Guarantee]:
        return [budget.guarantee, *filter(None, [self.own])]

    def _check_terms(self, budget: RunBudget) -> None:
        for limit in self._limits(budget):
            if not budget.is_within(limit):
                raise Refusal(f"the run would cost more than its limit allows: {limit.describe()}")

    def _date(self, stored: Budget, guarantee: Guarantee) -> None:
        """What was spent before charges had dates counts as spent today."""
        earlier = RunBudget.for_training(guarantee)
        self._state.put(self.spending().plus("", earlier, stored.oldest, self.clock()))
        identifiers, id_column = self._keyed_by
        if identifiers == stored.identifiers:
            dated = stored.model_copy(update={"id_column": id_column, "undated_epsilon": None})
        else:
            dated = Budget.starting(identifiers, id_column, stored.oldest)
        self._state.put(dated)

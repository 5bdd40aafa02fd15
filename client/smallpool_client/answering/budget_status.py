"""A business's privacy budget, for its owner's eyes only."""

from typing import Self

from smallpool_client.answering.account import Account
from smallpool_client.answering.customers import Customers
from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.privacy.status import SpendingStatus

_USED_UP = 0.99


class BudgetStatus(SpendingStatus):
    """`spent` is the most that any customer has used of `epsilon`."""

    spent: float
    rows_with_budget: int
    rows: int
    rows_without_identifier: int
    id_column_changed: bool
    shared_without_noise: bool = False
    in_force: bool = True

    @classmethod
    def of_account(cls, account: Account, customers: Customers, guarantee: Guarantee) -> Self:
        now, budget = account.clock(), account.budget()
        when = account.affordable_at(RunBudget.for_training(guarantee), now)
        status = SpendingStatus.of(account.spending(), guarantee, when, now)
        if guarantee.is_yearly:
            with_budget = len(customers.keys) * (when <= now)
        else:
            with_budget = (budget.spent_by(customers) < _USED_UP * rho_of(guarantee.epsilon)).sum()
        return cls(
            **status.model_dump(),
            spent=status.spent_in_year if guarantee.is_yearly else status.spent_to_date,
            rows_with_budget=int(with_budget),
            rows=len(customers.keys),
            rows_without_identifier=int((~customers.has_id).sum()),
            id_column_changed=budget.unlisted > 0,
        )

    def describe(self) -> str:
        return " ".join([*([super().describe()] if self.in_force else []), *self.remarks()])

    def remarks(self) -> list[str]:
        """What the figures leave unsaid."""
        if not self.in_force:
            return [
                "Epsilon no longer applies, so answers leave masked but without noise. To insist "
                f"on it, run `smallpool client configure {self.guarantee.option()}`."
            ]
        said = [] if self.is_yearly else self._for_life()
        if self.shared_without_noise:
            said.append(
                "This business has also answered without noise, which epsilon does not cover."
            )
        return said

    def _for_life(self) -> list[str]:
        said = [f"{self.rows_with_budget:,} of {self.rows:,} rows have some left."]
        if self.rows_without_identifier:
            said.append(
                f"{self.rows_without_identifier:,} rows have no identifier. An edited one cannot "
                "be told from a new one, so each is charged for every run."
            )
        if self.id_column_changed:
            said.append(
                "The ID column has changed, so every customer is charged for the runs before that."
            )
        if self.rows and not self.rows_with_budget:
            said.append("The budget is used up: these rows can add no more to the network's model.")
        return said

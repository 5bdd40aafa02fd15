"""
What each row has spent of its privacy budget, for life.

A row's weight depends on its own spending and on the queries so far, never on another row. An
entry outlives its row, so a customer who leaves the file and comes back gets no second budget.
Rows with one key share one entry.
"""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Floats, Words
from smallpool_shared.privacy.accounting import epsilon_of, rho_of
from smallpool_shared.privacy.noisy_query import Price
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record

_USED_UP = 0.99


class BudgetStatus(Record):
    """`spent` is the most that any row has used of `epsilon`."""

    epsilon: float
    spent: float
    rows_with_budget: int
    rows: int
    rows_without_identifier: int = 0
    shared_without_noise: bool = False
    in_force: bool = True

    def describe(self) -> str:
        if not self.in_force:
            return (
                "Epsilon no longer applies, so answers leave masked but without noise. To insist "
                f"on it, run `smallpool client configure --epsilon {self.epsilon:g}`."
            )
        text = (
            f"Privacy budget: up to {self.spent:.3g} of epsilon {self.epsilon:g} spent per row; "
            f"{self.rows_with_budget:,} of {self.rows:,} rows have some left."
        )
        if self.rows and not self.rows_with_budget:
            text += " The budget is used up: only new rows can add to the network's model."
        if self.rows_without_identifier:
            text += (
                f" {self.rows_without_identifier:,} rows have no identifier, so an edit makes one "
                "a new row with a new budget: add a customer ID column."
            )
        if self.shared_without_noise:
            text += " This business has also answered without noise, which epsilon does not cover."
        return text


class Budget(Record):
    """
    `spent` holds the cost rho of each of the sorted `keys`, and `oldest` that of a row that has
    been here from the start. `epsilon` and `layout` are those of the last query.
    """

    kind: ClassVar[str] = "privacy budget"

    epsilon: float
    layout: Schema
    keys: Words
    spent: Floats
    oldest: float = 0.0

    @classmethod
    def unspent(cls, epsilon: float, schema: Schema) -> "Budget":
        keys = np.zeros(0, dtype=np.uint64)
        return cls(epsilon=epsilon, layout=schema, keys=keys, spent=np.zeros(0))

    def spent_by(self, rows: Rows, schema: Schema) -> Floats:
        """A new schema can change a row's key. Such a row may be as old as any."""
        position = np.searchsorted(self.keys, rows.keys)
        is_known = np.append(self.keys, np.uint64(0))[position] == rows.keys
        spent = np.where(is_known, np.append(self.spent, 0.0)[position], 0.0)
        if schema.identifiers != self.layout.identifiers:
            spent[:] = self.oldest
        elif _coding(schema) != _coding(self.layout):
            spent[_has_no_identifier(rows)] = self.oldest
        return spent

    def charged(self, rows: Rows, schema: Schema, price: Price) -> tuple["Budget", Floats]:
        """The budget once the query is paid for, and the weight (n,) that each row has bought."""
        whole = rho_of(price.epsilon)
        spent = np.append(self.spent_by(rows, schema), self.oldest)
        squared_weights = np.clip((whole - spent) / (whole * price.left), 0, 1)
        spent += squared_weights * price.rho
        keys, first = np.unique(np.concatenate([rows.keys, self.keys]), return_index=True)
        budget = Budget(
            epsilon=price.epsilon,
            layout=schema,
            keys=keys,
            spent=np.concatenate([spent[:-1], self.spent])[first],
            oldest=spent[-1],
        )
        return budget, np.sqrt(squared_weights[:-1])

    def status(self, rows: Rows, schema: Schema, ceiling: float | None) -> BudgetStatus:
        epsilon = min(self.epsilon, ceiling or self.epsilon)
        return BudgetStatus(
            epsilon=epsilon,
            spent=epsilon_of(float(self.spent.max(initial=0.0))),
            rows_with_budget=int((self.spent_by(rows, schema) < _USED_UP * rho_of(epsilon)).sum()),
            rows=len(rows),
            rows_without_identifier=int(_has_no_identifier(rows).sum()),
        )


def _coding(schema: Schema) -> list[tuple[str, str, tuple[str, ...]]]:
    return [(column.name, column.type, column.categories) for column in schema.columns]


def _has_no_identifier(rows: Rows) -> NDArray[np.bool_]:
    return np.equal(rows.keys, keys_from_values(rows.values))

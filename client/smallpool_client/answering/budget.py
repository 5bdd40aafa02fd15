"""
What each customer has spent, for life. Every run adds to it; a lifetime epsilon is kept by it.

A customer's weight depends on their own spending and on the queries so far, never on another
customer. An entry outlives its rows, so one who leaves the file and returns gets no second budget.
Whoever cannot be recognised is taken to have been in every run.
"""

from typing import ClassVar

import numpy as np

from smallpool_client.answering.customers import Customers
from smallpool_shared.arrays import Floats, Words
from smallpool_shared.wire.records import Fields, Record


def _with_id_column(old: Fields) -> Fields:
    kept = {name: old[name] for name in ("keys", "spent", "oldest")}
    return kept | {"undated_epsilon": old["epsilon"], "identifiers": old["layout"]["identifiers"]}


class Budget(Record):
    """
    `spent` holds the cost rho of each of the sorted `keys`, and `oldest` that of a customer who
    has been here from the start. `unlisted` is what any other key may have spent under another ID.
    The keys come from `id_column`, under a schema with these `identifiers`.

    Format 1 knew neither dates nor the column. It has `undated_epsilon` until it is first used.
    """

    kind: ClassVar[str] = "privacy budget"
    upgrades = (_with_id_column,)

    identifiers: tuple[str, ...]
    id_column: str = ""
    keys: Words
    spent: Floats
    oldest: float = 0.0
    unlisted: float = 0.0
    undated_epsilon: float | None = None

    @classmethod
    def starting(cls, identifiers: tuple[str, ...], id_column: str, spent: float) -> "Budget":
        return cls(
            identifiers=identifiers,
            id_column=id_column,
            keys=np.zeros(0, dtype=np.uint64),
            spent=np.zeros(0),
            oldest=spent,
            unlisted=spent,
        )

    def keyed_by(self, identifiers: tuple[str, ...], id_column: str) -> "Budget":
        """Under another ID column, any customer may be the oldest, however late they appear."""
        if id_column == self.id_column:
            return self
        return Budget.starting(identifiers, id_column, self.oldest)

    def spent_by(self, customers: Customers) -> Floats:
        """For each row (n,). Without an ID, an edited row cannot be told from a new one."""
        position = np.searchsorted(self.keys, customers.keys)
        is_listed = np.append(self.keys, np.uint64(0))[position] == customers.keys
        listed = np.append(self.spent, self.unlisted)[position]
        return np.where(customers.has_id, np.where(is_listed, listed, self.unlisted), self.oldest)

    def with_spent(self, customers: Customers, spent: Floats, oldest: float) -> "Budget":
        keys = np.concatenate([customers.keys[customers.has_id], self.keys])
        keys, first = np.unique(keys, return_index=True)
        spent = np.concatenate([spent[customers.has_id], self.spent])[first]
        return self.model_copy(update={"keys": keys, "spent": spent, "oldest": oldest})

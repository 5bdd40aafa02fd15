"""The privacy budget."""

from smallpool_shared.wire.records import Record


class BudgetStatus(Record):
    """`spent` is the most that any row has used of `epsilon`."""

    epsilon: float
    spent: float
    rows_with_budget: int
    rows: int

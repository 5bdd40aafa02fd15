"""The coordinator's own record of what runs have cost. It outlives the list of runs."""

import time

from smallpool_shared.host.database import Database, Facts
from smallpool_shared.privacy.spending import RunBudget, Spending


class SpendingRecord:
    """For a customer who was in every run, so it is never less than any member's."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._facts = Facts(database)

    def read(self) -> Spending:
        stored = self._facts.get("spending")
        return Spending() if stored is None else Spending.from_bytes(stored)

    def write(self, spending: Spending) -> None:
        self._facts.set(spending=spending.to_bytes())

    def note(self, run: str, budget: RunBudget | None, spent: float) -> None:
        """`spent` is the run's cost so far. Call before its next query goes out."""
        if budget is None or not spent:
            return
        with self._db.transaction():
            spending = self.read()
            noted = sum(charge.rho for charge in spending.charges if charge.run == run)
            self.write(spending.plus(run, budget, max(spent - noted, 0.0), time.time()))

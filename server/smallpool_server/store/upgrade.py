"""From format 1, which recorded no spending and trained without noise unless told otherwise."""

import time

from smallpool_server.store.config import Config
from smallpool_server.store.spending import SpendingRecord
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.spending import RunBudget, Spending


def record_privacy(database: Database) -> None:
    """A version that cannot be read is not called private."""
    facts, spending = Facts(database), Spending()
    if (config := facts.get("config")) is None:
        return
    # In format 1 nobody could choose a yearly epsilon, so it came from the record's upgrade.
    if Config.from_bytes(config).settings.epsilon == "auto":
        facts.set(became_private_at=time.time())
    for number, at in database.run("SELECT number, published_at FROM versions ORDER BY number"):
        stored = database.value("SELECT model FROM versions WHERE number = ?", number)
        try:
            guarantee = PooledModel.from_bytes(stored).settings.guarantee
        except SmallpoolError:
            continue
        if guarantee:
            sql = "UPDATE versions SET guarantee = ? WHERE number = ?"
            database.run(sql, guarantee.model_dump_json(), number)
            facts.set(was_kept_by_row=1)
            budget = RunBudget.for_training(guarantee)
            spending = spending.plus(f"version {number}", budget, budget.rho, at)
    SpendingRecord(database).write(spending)

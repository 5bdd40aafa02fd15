"""
Where the client calls the monitor.

A monitor that cannot be written must not stop predicting or training, so the fault is logged and
the work goes on. Rows of forgotten customers never reach it.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from smallpool_client.files.conforming.conform import read_target, to_rows
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.origin import origin_of
from smallpool_client.home.home import Home
from smallpool_client.local.model import Forecast, LocalModel
from smallpool_client.monitoring.batches import sealed_batches
from smallpool_client.monitoring.monitor import Monitor
from smallpool_client.orders.customers import customer_table
from smallpool_client.source import Source
from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.host.database import StorageError
from smallpool_shared.host.service import log
from smallpool_shared.queries.outcomes import Batch
from smallpool_shared.schema.days import to_date
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


def log_predictions(
    home: Home,
    version: int,
    model: LocalModel,
    table: "pd.DataFrame",
    matched: Mapping[str, str],
    rows: Rows,
    forecast: Forecast,
) -> list[str]:
    """`rows` came from `table`, whose columns are `matched`. Returns notes for the user."""
    if own := matched.get(model.layout.target.name):
        # Scoring ignores this column, so what is not an outcome in it is no error.
        with suppress(SmallpoolError):
            rows = rows.model_copy(update={"y": read_target(Cells(table, own), model.layout)})

    def record(monitor: Monitor) -> None:
        # In one transaction, so that a `forget` comes wholly before this or after it.
        with monitor.database.transaction():
            as_of = origin_of(table).as_of
            monitor.record(version, model, rows, forecast, as_of, leave_out=forgotten_keys(home))

    return [f"These predictions were not logged. {cause}" for cause in _try(home, record)]


def see_source(home: Home, source: Source, table: "pd.DataFrame", schema: Schema) -> None:
    """`table` is what `source` has just loaded. Call before anything learns from it."""
    _try(home, lambda monitor: match_source(monitor, source, table, schema, forgotten_keys(home)))


def see_model(home: Home, version: int, model: LocalModel, training: Rows) -> None:
    _try(home, lambda monitor: monitor.see_model(version, model, training))


def outcome_batches(home: Home, size: int) -> list[Batch]:
    if home.is_private():
        raise Refusal("the network's terms promise noise, and this query has none")
    batches: list[Batch] = []
    _try(home, lambda monitor: batches.extend(sealed_batches(monitor, size)))
    return batches


def forgotten_keys(home: Home) -> Words:
    keys = [key for (key,) in home.database.run("SELECT key FROM forgotten")]
    return np.array(keys, dtype=np.int64).view(np.uint64)


def match_source(
    monitor: Monitor, source: Source, table: "pd.DataFrame", schema: Schema, leave_out: Words
) -> None:
    def rows_of(table: "pd.DataFrame") -> Rows:
        rows = to_rows(table, schema, source.mapping)
        return rows.take(~np.isin(rows.keys, leave_out))

    rows, known_at, last_day = rows_of(table), _saved_at(source), origin_of(table).as_of
    if (settings := source.orders) is not None and last_day is not None:
        orders = cache(source.model_copy(update={"orders": None}).load)

        def as_of(day: int) -> Rows:
            then = settings.model_copy(update={"cutoff": to_date(day).isoformat()})
            try:
                return rows_of(customer_table(orders(), then))
            except SmallpoolError:  # the export no longer reaches back to that day
                return rows.take(np.arange(0))

        monitor.see_orders(last_day, settings.horizon, as_of, known_at)
    monitor.see_data(rows, known_at)


def _saved_at(source: Source) -> float | None:
    if not source.query:
        with suppress(OSError):
            return Path(source.location).stat().st_mtime
    return None


def _try(home: Home, action: Callable[[Monitor], Any]) -> list[str]:
    """The cause, if it failed."""
    try:
        with Monitor(home.folder) as monitor:
            action(monitor)
    except StorageError as error:
        log("monitoring failed", logging.ERROR, reason=str(error))
        return [str(error)]
    return []

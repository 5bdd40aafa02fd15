"""The log of predictions, held to a size."""

import json

import numpy as np

from smallpool_client.monitoring.row_store import RowStore, select
from smallpool_client.monitoring.tables import Index, Mask, Scored, first_of_each
from smallpool_shared.folds import scramble
from smallpool_shared.host.database import Database, Facts

MAX_BYTES = 256 * 2**20
_ROW_COST = 48  # bytes, beside the row's vectors
_AFTER_TRIMMING = 0.75
_OF_CALL = ("at", "model_version", "as_of", "width", "size")
_AMONG = "id IN (SELECT value FROM json_each(?))"


class PredictionLog:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._facts = Facts(database)
        self._scored = RowStore(database, "predictions", Scored)

    def append(self, scored: Scored, is_open: Mask, at: float, version: int, as_of: int) -> None:
        """Of a call that would fill a third of the log, keeps the same sample of keys each time."""
        size = _ROW_COST + sum(part[:1].nbytes for part in vars(scored).values() if part.ndim > 1)
        # Scrambled, so that any stretch of a call is a fair sample of it.
        order = np.argsort(scramble(scored.keys), kind="stable")[: MAX_BYTES // 3 // size]
        with self._db.transaction():
            call = self._db.value(
                "INSERT INTO calls (at, model_version, as_of, width, size) "
                "VALUES (?, ?, ?, ?, ?) RETURNING id",
                *(at, version, as_of, scored.values.shape[1], size),
            )
            self._scored.append(
                scored.take(order), call=np.full(len(order), call), is_open=is_open[order]
            )
            self._facts.set(log_bytes=(held := self._facts.get("log_bytes", 0) + size * len(order)))
            if held > MAX_BYTES:
                self._trim()

    def index(self) -> Index:
        with self._db.transaction():
            entries = select(self._db, "predictions", ("id", "call", "keys", "contents", "is_open"))
            calls = select(self._db, "calls", ("id", *_OF_CALL))
        place = np.searchsorted(calls["id"], entries["call"])
        return Index(**entries, **{name: calls[name][place] for name in _OF_CALL})

    def fetch(self, index: Index) -> Scored:
        """In the order of `index`. Columns added later are blank."""
        ids, places = np.unique(index.id, return_inverse=True)
        return self._scored.read(_AMONG, json.dumps(ids.tolist())).take(places)

    def drop(self, index: Index, is_gone: Mask) -> None:
        """`index` is the whole log's, read in the same transaction."""
        if is_gone.any():
            ended = np.setdiff1d(index.call[is_gone], index.call[~is_gone])
            for table, ids in (("predictions", index.id[is_gone]), ("calls", ended)):
                self._db.run(f"DELETE FROM {table} WHERE {_AMONG}", json.dumps(ids.tolist()))
            self._facts.set(log_bytes=int(index.size[~is_gone].sum()))

    def _trim(self) -> None:
        """
        The oldest go first, but each customer's latest prediction and first open one go last: an
        order log's outcome takes months, and daily scoring would otherwise push it out.
        """
        index = self.index()
        is_needed, open_rows = index.of_latest_call(), np.flatnonzero(index.is_open)
        is_needed[open_rows[first_of_each(index.keys[open_rows])]] = True
        order = np.lexsort((-index.call, -index.is_open, ~is_needed))
        is_gone = np.zeros(len(index), dtype=bool)
        is_gone[order[index.size[order].cumsum() > _AFTER_TRIMMING * MAX_BYTES]] = True
        self.drop(index, is_gone)

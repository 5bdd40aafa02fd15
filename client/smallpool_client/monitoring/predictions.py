"""
The log of predictions.

One call appends its rows as a few chunks of arrays, so one row costs one insert and 100,000 rows
cost 25. A chunk's `marks` let the whole log be searched without reading its values.
"""

import numpy as np

from smallpool_client.monitoring.tables import Index, Mask, Scored, first_of_each
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.sums.folds import scramble

MAX_BYTES = 256 * 2**20
_CHUNK_ROWS = 4096
_CHUNK_COST = 2048  # charged on top of a chunk's bytes, which also bounds their number
_AFTER_TRIMMING = 0.75


class PredictionLog:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._facts = Facts(database)

    def append(self, scored: Scored, is_open: Mask, at: float, version: int, as_of: int) -> None:
        """Of a call that would fill a third of the log, keeps the same sample of keys each time."""
        row_bytes = sum(column[:1].nbytes for column in vars(scored).values()) + 24
        # Scrambled, so that any stretch of a call is a fair sample of it.
        order = np.argsort(scramble(scored.keys), kind="stable")[: MAX_BYTES // 3 // row_bytes]
        with self._db.transaction():
            added = 0
            for start in range(0, len(order), _CHUNK_ROWS):
                which = order[start : start + _CHUNK_ROWS]
                added += self._db.value(
                    "INSERT INTO predictions (at, version, as_of, width, size, marks, body) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING size",
                    *(at, version, as_of, scored.values.shape[1]),
                    *_packed(scored.take(which), is_open[which]),
                )
            self._facts.set(log_bytes=(size := self._facts.get("log_bytes", 0) + added))
            if size > MAX_BYTES:
                self._trim()

    def index(self) -> Index:
        names = ("at", "version", "as_of", "width", "size")
        chunks = self._db.run(f"SELECT id, marks, {', '.join(names)} FROM predictions ORDER BY id")
        counts = np.array([len(chunk["marks"]) // 24 for chunk in chunks], dtype=np.int64)
        marks = np.frombuffer(b"".join(chunk["marks"] for chunk in chunks), "<u8").reshape(-1, 3)
        spread = {
            name: np.repeat(
                np.array([chunk[name] for chunk in chunks], float if name == "at" else np.int64),
                counts,
            )
            for name in ("id", *names)
        }
        return Index(
            keys=marks[:, 0],
            contents=marks[:, 1],
            is_open=marks[:, 2].astype(np.int64),
            chunk=spread.pop("id"),
            model_version=spread.pop("version"),
            position=np.arange(len(marks)) - np.repeat(counts.cumsum() - counts, counts),
            size=spread.pop("size") / np.repeat(counts, counts),
            **spread,
        )

    def fetch(self, index: Index) -> Scored:
        """In the order of `index`, which is not empty. Columns added later are blank."""
        order, width = np.argsort(index.chunk, kind="stable"), index.width.max()
        chunks, starts = np.unique(index.chunk[order], return_index=True)
        pieces = []
        for chunk, positions in zip(
            chunks.tolist(), np.split(index.position[order], starts[1:]), strict=True
        ):
            piece = self._read(chunk).take(positions)
            blanks = np.full((len(piece), width - piece.values.shape[1]), np.nan)
            pieces.append(piece.model_copy(update={"values": np.hstack([piece.values, blanks])}))
        return Scored.joined(pieces).take(np.argsort(order))

    def drop(self, index: Index, is_gone: Mask) -> None:
        """`index` is the whole log's, read in the same transaction."""
        chunks = np.unique(index.chunk[is_gone])
        starts, ends = (np.searchsorted(index.chunk, chunks, side) for side in ("left", "right"))
        for chunk, start, end in zip(chunks.tolist(), starts, ends, strict=True):
            if (keep := ~is_gone[start:end]).any():
                self._db.run(
                    "UPDATE predictions SET size = ?, marks = ?, body = ? WHERE id = ?",
                    *_packed(self._read(chunk).take(keep), index.is_open[start:end][keep] > 0),
                    chunk,
                )
            else:
                self._db.run("DELETE FROM predictions WHERE id = ?", chunk)
        if len(chunks):
            self._facts.set(log_bytes=self._db.value("SELECT total(size) FROM predictions"))

    def _trim(self) -> None:
        """
        The oldest go first, but each customer's latest prediction and first open one go last: an
        order log's outcome takes months, and daily scoring would otherwise push it out.
        """
        index = self.index()
        is_needed, open_rows = index.of_latest_call(), np.flatnonzero(index.is_open)
        is_needed[open_rows[first_of_each(index.keys[open_rows])]] = True
        order = np.lexsort((-index.chunk, -index.is_open, ~is_needed))
        is_gone = np.zeros(len(index), dtype=bool)
        is_gone[order[index.size[order].cumsum() > _AFTER_TRIMMING * MAX_BYTES]] = True
        self.drop(index, is_gone)

    def _read(self, chunk: int) -> Scored:
        return Scored.from_bytes(self._db.value("SELECT body FROM predictions WHERE id = ?", chunk))


def _packed(scored: Scored, is_open: Mask) -> tuple[int, bytes, bytes]:
    columns = (scored.keys, scored.contents, is_open.astype(np.uint64))
    marks, body = np.column_stack(columns).astype("<u8").tobytes(), scored.to_bytes()
    return len(marks) + len(body) + _CHUNK_COST, marks, body

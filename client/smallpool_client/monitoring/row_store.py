"""A Table's arrays as rows in SQL, with a column for each field."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from smallpool_client.monitoring.tables import Table
from smallpool_shared.host.database import Database

T = TypeVar("T", bound=Table)

_DTYPES = {"INTEGER": "i8", "REAL": "f8", "BLOB": "O"}
_WORDS = ("keys", "contents")  # SQLite's integers are signed
_BLANK = np.array(np.nan, "<f8").tobytes()


class RowStore(Generic[T]):
    """Rows keep the order in which they were added. A row's vector is a blob of float64."""

    def __init__(self, database: Database, name: str, table: type[T]) -> None:
        self._db, self._name, self._table = database, name, table

    def read(self, where: str = "1", *values: object) -> T:
        return self._table(**select(self._db, self._name, self._table.model_fields, where, *values))

    def append(self, table: T, **more: NDArray[Any]) -> None:
        """`more` fills the columns that are not fields of the table."""
        columns = vars(table) | more
        self._db.run_many(
            f"INSERT INTO {self._name} ({_listed(columns)}) "
            f"VALUES ({', '.join('?' * len(columns))})",
            zip(*map(_stored, columns.values()), strict=True),
        )

    def replace(self, old: T, new: T) -> None:
        """`old` is all rows, read in this transaction. Those before the first change stay put."""
        same = _same_start(old, new)
        self._db.run(
            f"DELETE FROM {self._name} WHERE id >= "
            f"(SELECT id FROM {self._name} ORDER BY id LIMIT 1 OFFSET ?)",
            same,
        )
        self.append(new.take(slice(same, None)))


def select(
    database: Database, table: str, names: Collection[str], where: str = "1", *values: object
) -> dict[str, NDArray[Any]]:
    """An array for each of the named columns."""
    types = database.pairs("SELECT name, type FROM pragma_table_info(?)", table)
    rows = database.collect(
        partial(np.fromiter, dtype=[(name, _DTYPES[types[name]]) for name in names]),
        f"SELECT {_listed(names)} FROM {table} WHERE {where} ORDER BY id",
        *values,
    )
    return {name: _loaded(name, rows[name]) for name in names}


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _stored(column: NDArray[Any]) -> Iterable[object]:
    if column.ndim == 2:
        blobs = np.ascontiguousarray(column, "<f8").view(f"V{8 * column.shape[1]}").ravel()
        return map(bytearray, blobs.tolist())  # sqlite3 binds these faster than bytes
    cells: list[object] = (column if column.dtype.kind == "f" else column.astype("i8")).tolist()
    return cells


def _loaded(name: str, column: NDArray[Any]) -> NDArray[Any]:
    """Vectors that are shorter than the longest end in blanks."""
    if column.dtype != object:
        return column.astype(np.uint64 if name in _WORDS else column.dtype)
    size = max(map(len, column), default=0)
    data = b"".join([blob + _BLANK * ((size - len(blob)) // 8) for blob in column])
    return np.frombuffer(data, "<f8").reshape(len(column), size // 8)


def _same_start(old: Table, new: Table) -> int:
    same = min(len(old), len(new))
    for before, after in zip(vars(old).values(), vars(new).values(), strict=True):
        if same:
            before, after = before[:same], after[:same]
            differs = (before != after) & ~(np.isnan(before) & np.isnan(after))
            same = int(np.append(differs.reshape(same, -1).any(axis=1), True).argmax())
    return same

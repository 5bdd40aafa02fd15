"""
Moves format 1's arrays into format 2's rows. It knows both formats by itself, so that it outlives
the classes that wrote them, and needs no NumPy, as the daemon may be first to open the file.
"""

import struct
from collections.abc import Mapping, Sequence

from google.protobuf.message import DecodeError

from smallpool_shared.host.database import Database
from smallpool_shared.wire import record_pb2 as pb

_ROW_COST = 48

Columns = Mapping[str, Sequence[object]]


def move_into_rows(database: Database) -> None:
    try:
        for table, fact in (("known", "known outcomes"), ("outcomes", "later outcomes")):
            for (blob,) in database.run("DELETE FROM facts WHERE name = ? RETURNING value", fact):
                _insert(database, table, _columns(blob))
        for (chunk,) in database.run("SELECT id FROM chunks ORDER BY id"):
            _move_chunk(database, chunk)
    except (DecodeError, struct.error, KeyError, IndexError, ValueError):
        raise database.damaged() from None


def _move_chunk(database: Database, chunk: int) -> None:
    sql = "DELETE FROM chunks WHERE id = ? RETURNING at, version, as_of, width, marks, body"
    *about, marks, body = database.run(sql, chunk)[0]
    columns = _columns(body)
    is_open = [flag for _, _, flag in struct.iter_unpack("<3q", marks)]
    size = _ROW_COST + sum(len(own[0]) for own in columns.values() if isinstance(own[0], bytes))
    database.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", chunk, *about, size)
    _insert(
        database, "predictions", {**columns, "is_open": is_open, "call": [chunk] * len(is_open)}
    )


def _columns(blob: bytes) -> Columns:
    fields = pb.Record.FromString(blob).body.fields
    return {name: _cells(value.array) for name, value in fields.items()}


def _cells(array: pb.Array) -> Sequence[object]:
    data, rows = array.data, array.shape[0]
    if len(array.shape) == 2:
        return [blob for (blob,) in struct.iter_unpack(f"{8 * array.shape[1]}s", data)]
    return struct.unpack(f"<{rows}{'d' if array.type == pb.Array.FLOAT64 else 'q'}", data)


def _insert(database: Database, table: str, columns: Columns) -> None:
    names = [name for (name,) in database.run("SELECT name FROM pragma_table_info(?)", table)][1:]
    database.run_many(
        f"INSERT INTO {table} VALUES (NULL{', ?' * len(names)})",
        zip(*(columns[name] for name in names), strict=True),
    )

"""The last good copy of a business's rows."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from smallpool_client.answering.customers import has_id
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_client.source import Source
from smallpool_shared.arrays import Floats, Words
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record
from smallpool_shared.wire.service_pb2 import Terms

if TYPE_CHECKING:
    import pandas as pd

_SETTLE_SECONDS = 1.0
_LEAST_KEPT = 0.75


class Data(Record):
    """
    Rows with a known outcome. `arrived` (n,) is the day on which each was first seen, and
    `columns` are the schema's names that the source had.
    """

    kind: ClassVar[str] = "held data"

    layout: Schema
    rows: Rows
    arrived: Floats
    columns: tuple[str, ...]

    def without(self, keys: Words) -> "Data":
        keep = ~np.isin(self.rows.keys, keys)
        return self.model_copy(update={"rows": self.rows.take(keep), "arrived": self.arrived[keep]})

    def following(self, earlier: "Data | None") -> "Data":
        """Rows that `earlier` held keep their day of arrival."""
        if earlier is None:
            return self
        days = dict(zip(earlier.rows.keys.tolist(), earlier.arrived.tolist(), strict=True))
        arrived = [days.get(key, _today()) for key in self.rows.keys.tolist()]
        return self.model_copy(update={"arrived": np.array(arrived, dtype=float)})

    def identifier(self) -> str | None:
        """The schema's name of the column that the keys come from."""
        from smallpool_client.files.conforming.conform import key_column

        return key_column(self.layout, {name: name for name in self.columns})

    def to_learn_from(self, schema: Schema, terms: Terms) -> Rows:
        rows = align(self.rows, self.layout, schema)
        if rows is not self.rows:  # a row without an ID is known by a key that is its values'
            keys = np.where(has_id(self.rows), rows.keys, keys_from_values(rows.values))
            rows = rows.model_copy(update={"keys": keys})
        if not terms.window_days:
            return rows
        days, names = self.arrived, [column.name for column in schema.columns]
        if terms.window_column in names:
            dates = rows.values[:, names.index(terms.window_column)]
            days = np.where(np.isnan(dates), days, dates)
        return rows.take(days > _today() - terms.window_days)


def load_settled(source: Source) -> "pd.DataFrame":
    """A file must have been left alone for a moment before, and all through, the reading."""
    if (before := source.fingerprint()) is not None:
        age = time.time() - Path(source.location).stat().st_mtime
        time.sleep(min(max(_SETTLE_SECONDS - age, 0), _SETTLE_SECONDS))
    table = source.load()
    if source.fingerprint() != before:
        raise SmallpoolError(f"{source.describe()} is still being written.")
    return table


def data_from(table: "pd.DataFrame", schema: Schema, mapping: Mapping[str, str]) -> Data:
    """Raises if the table cannot be learned from as it stands."""
    from smallpool_client.files.checking.check import check_table
    from smallpool_client.files.conforming.conform import to_rows

    check, target = check_table(table, schema, mapping), schema.target.name
    if not check.ok:
        raise SmallpoolError(check.findings[0].message)
    columns = tuple(column.name for column in check.columns)
    if target not in columns:
        raise SmallpoolError(
            f"{check.source} has no column for the outcome '{target}'. Name yours with "
            f"--map '{target}=YOURS', or add an empty one if you have no outcomes yet."
        )
    rows = to_rows(table, schema, mapping).labelled()
    return Data(layout=schema, rows=rows, arrived=np.full(len(rows), _today()), columns=columns)


def check_whole(new: Data, old: Data, source: Source) -> None:
    """
    An export that stopped at the end of a line is a valid file, but a short one. And a schema that
    takes the ID away would make each of a customer's rows a customer, with a budget of its own.
    """
    gone = names_in(new.layout).difference(new.columns)
    if lost := [name for name in old.columns if name in gone]:
        problem = f"no longer has the column '{lost[0]}'"
    elif new.layout != old.layout and old.identifier() not in (None, new.identifier()):
        problem = f"would lose '{old.identifier()}' as its customers' ID under the network's schema"
    elif len(new.rows) < _LEAST_KEPT * len(old.rows):
        problem = f"has shrunk from {len(old.rows):,} rows with an outcome to {len(new.rows):,}"
    else:
        return
    raise SmallpoolError(
        f"{source.describe()} {problem}. If that is right, accept it with `smallpool client use`."
    )


def names_in(schema: Schema) -> set[str]:
    return {*(part.name for part in schema.parts()), *schema.identifiers}


def _today() -> float:
    return time.time() // 86400

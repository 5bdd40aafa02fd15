"""Where a table came from, so that a message can name the row as its owner sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from smallpool_client.files.options import DateOrder, Decimal
from smallpool_shared.errors import SmallpoolError

_KEY = "smallpool_origin"


@dataclass(frozen=True, eq=False)
class Origin:
    """
    `row_number` takes a label of the table's index to the row of the file, so it survives
    filtering. `point_is_usual` says that 1.234 is a fraction unless the table shows otherwise.
    `notes` say what the reader left out.
    """

    name: str = ""
    row_number: Callable[[int], int] | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    point_is_usual: bool = True
    notes: tuple[str, ...] = ()

    def __deepcopy__(self, memo: object) -> Self:
        # pandas copies a table's attrs on every operation.
        return self

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs[_KEY] = self
        return table


def origin_of(table: pd.DataFrame) -> Origin:
    origin: Origin = table.attrs.get(_KEY) or Origin()
    return origin


def row_name(table: pd.DataFrame, position: int) -> str:
    label, row_number = table.index[position], origin_of(table).row_number
    if row_number is None or table.index.dtype.kind != "i":
        return f"row with index {label}"
    return f"row {row_number(int(label))}"


def cell_error(table: pd.DataFrame, position: int, column: object, cause: str) -> SmallpoolError:
    name, row = origin_of(table).name, row_name(table, position)
    place = f"{name}, {row}" if name else f"The {row}"
    return SmallpoolError(f"{place}, column {quote(column)}: {cause}")


def quote(text: object) -> str:
    """A user's text for a message: short, on one line, and without control characters."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)[:61])
    return f"'{shown[:57]}...'" if len(shown) > 60 else f"'{shown}'"


def quote_all(texts: list[str] | tuple[str, ...], most: int = 12) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + more

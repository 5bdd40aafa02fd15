"""Where a table came from, so that a message can name the row as its owner sees it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.reading.options import DateOrder, Decimal
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wording import listed, printable

_KEY = "smallpool_origin"


@dataclass(frozen=True, eq=False)
class Origin:
    """
    `rows[label]` is the file's row for a label of the table's index, so it survives
    filtering. `point_is_usual` says that 1.234 is a fraction unless the table shows otherwise.
    `notes` say what the reader left out. A table made from orders is `as_of` their last day,
    and holds most of its `customers` twice; `past_note` is about the part to learn from.
    """

    name: str = ""
    rows: NDArray[np.intp] | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    point_is_usual: bool = True
    notes: tuple[str, ...] = ()
    as_of: int | None = None
    customers: int | None = None
    past_note: str = ""

    @property
    def scoring_notes(self) -> list[str]:
        return [note for note in self.notes if note != self.past_note]

    def __deepcopy__(self, memo: object) -> Self:
        # pandas copies a table's attrs on every operation.
        return self

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        """Rows count from 1 unless `rows` is given."""
        rows = np.arange(1, len(table) + 1) if self.rows is None else self.rows
        table.attrs[_KEY] = replace(self, rows=rows)
        return table


def origin_of(table: pd.DataFrame) -> Origin:
    origin: Origin = table.attrs.get(_KEY) or Origin()
    return origin


def row_name(table: pd.DataFrame, position: int) -> str:
    label, rows = table.index[position], origin_of(table).rows
    if rows is None or table.index.dtype.kind != "i" or not 0 <= label < len(rows):
        return f"row with index {label}"
    return f"row {rows[label]}"


def cell_error(table: pd.DataFrame, position: int, column: object, cause: str) -> SmallpoolError:
    name, row = origin_of(table).name, row_name(table, position)
    place = f"{name}, {row}" if name else f"The {row}"
    return SmallpoolError(f"{place}, column {quote(column)}: {cause}")


def quote(text: object) -> str:
    """A user's text for a message: short, on one line, and without control characters."""
    shown = printable(str(text)[:61])
    return f"'{shown[:57]}...'" if len(shown) > 60 else f"'{shown}'"


def quote_all(texts: list[str] | tuple[str, ...], most: int = 12) -> str:
    return listed(list(map(quote, texts)), most)

"""Refuses rows to score that would be silently misread, and names what is doubtful in the rest."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from smallpool_client.files.checking.check import value_findings
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows

_FEWEST_TO_JUDGE = 10


def check_columns(model: LocalModel, rows: Rows, matched: Mapping[str, str]) -> None:
    """`matched` maps the schema's names to those of the table that `rows` came from."""
    if missing := [name for name in model.columns_held if name not in matched]:
        raise SmallpoolError(
            f"The rows to score lack {', '.join(map(repr, missing))}, which the model learned "
            "from. Add or rename the columns; leave cells blank where a value is not known."
        )
    if len(rows) < _FEWEST_TO_JUDGE:
        return
    for column, values in zip(model.layout.columns, rows.values.T, strict=True):
        margin = 3 * (column.high - column.low)
        is_far = (values < column.low - margin) | (values > column.high + margin)
        if column.type == "number" and is_far.mean() > 0.5:
            raise SmallpoolError(
                f"Most of '{matched[column.name]}' lies far outside its range of {column.low:g} "
                f"to {column.high:g}. Check its unit, or widen the range in the schema."
            )


def input_notes(
    model: LocalModel, table: pd.DataFrame, rows: Rows, matched: Mapping[str, str]
) -> Iterator[str]:
    """`rows` came from `table`. Each of these moves predictions, with no other sign."""
    absent = [column.name for column in model.layout.columns if column.name not in matched]
    # A business with no outcomes yet holds no column, so `check_columns` has asked for none.
    if absent and not model.columns_held:
        yield f"Nothing matches {quote_all(absent)}. Predictions do without."
    for column, values in zip(model.layout.columns, rows.values.T, strict=True):
        if (own := matched.get(column.name)) is None:
            continue
        if not np.isnan(values).all():
            yield from (
                found.message for found in value_findings(Cells(table, own), column, values)
            )
        elif column.name in model.columns_held and len(rows) >= _FEWEST_TO_JUDGE:
            yield f"{quote(own)} is blank in every row, although the model learned from it."

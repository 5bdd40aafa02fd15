"""What a user should know about how a table was read. Reports show these, so none names a row."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from smallpool_client.files.checking.leaks import gives_away, leak_warning
from smallpool_client.files.conforming.matching import match_columns
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_shared.errors import TableWarning
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema

_FAR_OUT = 20
_FEWEST_VALUES = 5


def table_notes(table: pd.DataFrame, schema: Schema, rows: Rows, business: str) -> Iterator[str]:
    matched = match_columns(table, schema)
    for column, values in zip(schema.columns, rows.values.T, strict=True):
        if column.name in matched and gives_away(column, values, schema.target, rows.y):
            yield leak_warning(str(matched[column.name]))
    absent = [column.name for column in schema.columns if column.name not in matched]
    if absent:
        yield f"Nothing matches the schema's {quote_all(absent)}. Predictions do without."
    used = {business, *map(str, matched.values())}
    if unused := [str(own) for own in table.columns if str(own) not in used]:
        remedy = " To use one, rename it or list it in the schema as an alias." if absent else ""
        yield f"Not learned from, as blank or not in the schema: {quote_all(unused)}.{remedy}"
    outcomes = Cells(table, matched[schema.target.name])
    if schema.target.has_range:
        yield from _lone_extreme(outcomes, rows)
    else:
        yield from _words_read_as_blank(outcomes, rows)


def warn_about(notes: Iterable[str]) -> None:
    """The warnings point at the line that called our caller."""
    for note in notes:
        warnings.warn(note, TableWarning, stacklevel=3)


def _lone_extreme(outcomes: Cells, rows: Rows) -> Iterator[str]:
    """A drafted range stretches to hold a placeholder such as 9999, so no range check sees it."""
    known = rows.y[~np.isnan(rows.y)]
    if len(distinct := np.unique(known)) < _FEWEST_VALUES:
        return
    second, first = np.sort(np.abs(distinct - np.median(known)))[-2:]
    if first > _FAR_OUT * second:
        yield (
            f"One value of {quote(str(outcomes.name))} is over {_FAR_OUT} times as far from the "
            "median as any other, and can distort its business's predictions. If it is a typing "
            "error or a placeholder, correct it or leave it blank."
        )


def _words_read_as_blank(outcomes: Cells, rows: Rows) -> Iterator[str]:
    """'NA' may be North America, and 'unknown' a class of its own."""
    for code, count in enumerate(np.bincount(outcomes.codes[np.isnan(rows.y)])):
        if count and outcomes.texts[code].isalpha():
            yield (
                f"{quote(str(outcomes.name))} is {quote(outcomes.texts[code])} in {count:,} of the "
                "rows, which is read as not known yet. If it is an outcome, rename it or list it "
                "among a schema's labels."
            )

"""Finds the table in a sheet: under any title, without empty rows, totals and footnotes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, pandas_dtype

from smallpool_client.files.reading.options import MAX_FILE_COLUMNS, MAX_ROWS
from smallpool_client.files.reading.origin import Origin
from smallpool_client.files.reading.text import DASHES, text_of
from smallpool_client.files.reading.totals import extra_rows, is_value
from smallpool_shared.errors import SmallpoolError

HEAD_ROWS = 60
_TYPES = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "string": "string",
}


def check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise SmallpoolError(f"{name} has more than {MAX_ROWS:,} rows, the limit. Split it.")
    if columns > MAX_FILE_COLUMNS:
        raise SmallpoolError(
            f"{name} has {columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}. Remove some."
        )


def name_columns(header: Sequence[object]) -> list[str]:
    """Names that are all different: a second 'tenure' is 'tenure (2)'."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header):
        name = first = text_of(cell) or f"Unnamed: {place}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{first} ({copy})"
        names[name] = None
    return list(names)


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    """A type for each column of Python objects. Floats would round a long identifier."""
    kinds = {n: infer_dtype(column) for n, column in table.items() if column.dtype == object}
    for name, kind in kinds.items():
        if kind in _TYPES:
            with suppress(OverflowError, TypeError):
                table[name] = table[name].astype(pandas_dtype(_TYPES[kind]))
    return table


def find_header(rows: Sequence[Sequence[object]]) -> int | None:
    """The first row that is nearly as full as the table, unless a fuller row of names follows."""
    texts = {i: [text_of(cell) for cell in row] for i, row in enumerate(rows[:HEAD_ROWS])}
    filled = {i: [text for text in row if text] for i, row in texts.items() if any(row)}
    if not filled:
        return None
    fullest = max(map(len, filled.values()))
    header = next(i for i, row in filled.items() if len(row) > fullest / 2)
    for i in [i for i in filled if i > header][:4]:
        names = filled[i]
        has_corner = not texts[header][0] and bool(texts[i][0])  # an index has no name
        is_fuller = len(names) > len(filled[header]) + has_corner
        if is_fuller and len(set(names)) == len(names) and not any(map(is_value, names)):
            # Only a title is narrower than most of the rows below it.
            below = [len(row) for j, row in filled.items() if j > i]
            if below and np.median(below) > len(filled[header]):
                return i
    return header


def tidy(
    body: pd.DataFrame, header: Sequence[object], first_row: int, origin: Origin
) -> pd.DataFrame:
    """`body` is all that lies below the header, from `first_row` of the file, with blanks as NA."""
    body.columns = pd.Index(name_columns(header))
    unused = [
        name
        for name, cell in zip(body.columns, header, strict=True)
        if not text_of(cell) and body[name].isna().all()
    ]
    named = [text_of(cell) for name, cell in zip(body, header, strict=True) if name not in unused]
    body = body.drop(columns=unused)
    empty = _empty_rows(body)
    extra = extra_rows(body, named, empty)
    keep = ~(empty | extra)
    if not keep.any():
        raise SmallpoolError(f"{origin.name} has a header but no rows. Export it with its data.")
    notes = list(origin.notes)
    if first_row > 2:
        notes.append(f"The header is in row {first_row - 1}; what is above it was left out.")
    if extra.any():
        numbers = ", ".join(map(str, np.flatnonzero(extra)[:10] + first_row))
        notes.append(f"Left out as totals, notes or a repeated header: row {numbers}.")
    rows = np.flatnonzero(keep) + first_row
    table = body if keep.all() else body[keep].reset_index(drop=True)
    check_size(origin.name, *table.shape)
    return replace(origin, rows=rows, notes=tuple(notes)).attach(table)


def _empty_rows(body: pd.DataFrame) -> NDArray[np.bool_]:
    """A row of nothing but dashes is a rule under the header, or a row of units with none."""
    empty, dashes = np.ones(len(body), dtype=bool), DASHES if body.shape[1] > 1 else ()
    for _, column in body.items():
        if not empty.any():
            break
        cells = column if empty.all() else column[empty]
        empty[empty.copy()] = (cells.isna() | cells.isin(dashes)).to_numpy()
    return empty

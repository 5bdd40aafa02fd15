"""CSV and its relatives. Every cell stays text until the schema says what it is."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smallpool_client.files.reading.find_table import HEAD_ROWS, check_size, find_header, tidy
from smallpool_client.files.reading.origin import Origin, origin_of
from smallpool_shared.arrays import Integers
from smallpool_shared.errors import SmallpoolError

_SEPARATORS = "\t;,|"  # a tie goes to the one that is least likely inside a cell
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n')
_LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n|\r|\n)|[^\r\n]+")
_BLOCK_ROWS = 500  # held as Python objects at a time
_FRAME_ROWS = 50_000

csv.field_size_limit(2**31 - 1)  # by default, a long note in a cell is an error


def read_delimited(text: str, origin: Origin) -> pd.DataFrame:
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _evidence(text, candidate))
    head = list(islice(_records(text, separator, origin.name), HEAD_ROWS))
    top = find_header(head)
    if top is None:
        raise SmallpoolError(f"{origin.name} is empty. Export it again with its data.")
    header = head[top]
    lines = text.count("\n") or text.count("\r")
    check_size(origin.name, lines - HEAD_ROWS, len(header))
    # Semicolons come from places where 1.234 is a thousand and more.
    origin = replace(origin, point_is_usual=separator != ";")
    records = _packed(islice(_records(text, separator, origin.name), top + 1, None))
    table = tidy(_frame(records, len(header)), header, top + 2, origin)
    _check_lengths(table, records, header, top + 2, separator)
    return table


def _records(text: str, separator: str, name: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    count = 0
    try:
        for record in reader:
            count += 1
            yield record
    except csv.Error:
        raise SmallpoolError(
            f"{name}, row {count + 1}: a cell starts with a quotation mark but does not end with "
            'one. Close the quotation, and double any " inside it.'
        ) from None


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _evidence(text: str, separator: str) -> tuple[int, bool]:
    """How many of the first rows split into the same number of cells, and whether quotes fit."""
    records = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    try:
        head = list(islice(records, HEAD_ROWS))
    except csv.Error:
        return 0, False
    widths = Counter(len(row) for row in head if len(row) > 1)
    return max(widths.values(), default=0), bool(widths) or separator == ","


def _packed(records: Iterator[list[str]]) -> pa.ChunkedArray:
    """A list of cells for each record, in a fraction of the memory that Python's would take."""
    kind = pa.list_(pa.large_string())
    blocks = iter(lambda: list(islice(records, _BLOCK_ROWS)), [])
    return pa.chunked_array([pa.array(block, kind) for block in blocks], kind)


def _frame(records: pa.ChunkedArray, width: int) -> pd.DataFrame:
    """The first `width` cells of each record, trimmed. Blank and missing cells are NA."""
    columns: list[list[pa.Array]] = [[] for _ in range(width)]
    for start in range(0, len(records), _FRAME_ROWS):
        block = records.slice(start, _FRAME_ROWS).combine_chunks()
        cells, lengths = pc.utf8_trim_whitespace(block.flatten()), _lengths(block)
        cells, starts = pc.if_else(pc.equal(cells, ""), None, cells), lengths.cumsum() - lengths
        for j, column in enumerate(columns):
            column.append(cells.take(pa.array(starts + j, mask=lengths <= j)))
    named = {str(j): pa.chunked_array(own, pa.large_string()) for j, own in enumerate(columns)}
    frame: pd.DataFrame = pa.table(named).to_pandas()
    return frame


def _lengths(records: pa.Array | pa.ChunkedArray) -> Integers:
    return np.asarray(pc.list_value_length(records), dtype=np.int64)


def _check_lengths(
    table: pd.DataFrame, records: pa.ChunkedArray, header: list[str], first_row: int, separator: str
) -> None:
    """A row with a cell too many or too few has its values under the wrong names."""
    origin = origin_of(table)
    assert origin.rows is not None
    named = max(j for j, name in enumerate(header, 1) if name.strip())
    lengths = _lengths(records)[origin.rows - first_row]
    usual = pd.Series(lengths).value_counts(sort=False).idxmax()
    unnamed = pc.binary_join(pc.list_slice(records, named), pa.scalar("", pa.large_string()))
    has_unnamed = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(unnamed), ""))
    is_odd = (lengths < named) | ((lengths != len(header)) & (lengths != usual))
    if len(wrong := np.flatnonzero(is_odd | has_unnamed[origin.rows - first_row])):
        row, length = origin.rows[wrong[0]], lengths[wrong[0]]
        remedy = (
            "Add the missing cells, even if blank, or export the file again."
            if length < named
            else f"Put quotation marks around a value that holds {separator!r}, or name "
            "every column."
        )
        raise SmallpoolError(
            f"{origin.name}, row {row}: the header names {named} columns, but this row has "
            f"{length}. {remedy}"
        )

"""CSV and its relatives. Every cell stays text until the schema says what it is."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from smallpool_client.files.reading.find_table import HEAD_ROWS, check_size, find_header, tidy
from smallpool_client.files.reading.origin import Origin, origin_of
from smallpool_shared.errors import SmallpoolError

_SEPARATORS = "\t;,|"  # a tie goes to the one that is least likely inside a cell
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n')
_LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n|\r|\n)|[^\r\n]+")
_FAST_FROM = 100_000  # characters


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
    if len(text) >= _FAST_FROM and header[-1].strip():
        body = _regular_body(text, separator, top + 1, len(header), lines)
        if body is not None:
            return tidy(_frame(body), header, top + 2, origin)
    records = list(islice(_records(text, separator, origin.name), top + 1, None))
    width = len(header)
    padded = [row if len(row) == width else (row + [""] * width)[:width] for row in records]
    columns = [pa.array([row[j] for row in padded], pa.string()) for j in range(width)]
    table = tidy(_frame(columns), header, top + 2, origin)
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


def _regular_body(
    text: str, separator: str, skip: int, width: int, lines: int
) -> list[pa.ChunkedArray] | None:
    """The fast path, for a file in which each line is one whole row. None for any other."""
    data = text.encode()
    if '"' in text:
        # Arrow forgives a stray quotation mark, which can swallow the cells after it.
        ends = re.escape(separator) + r"\r\n"
        cell = rf'(?:"(?:[^"\r\n]|"")*"| *[^" {ends}][^{ends}]*| *)'
        whole = pa.array([data], pa.large_binary())
        if not pc.match_substring_regex(whole, rf"^{cell}(?:[{ends}]{cell})*$")[0].as_py():
            return None
    names = [str(j) for j in range(width)]
    try:
        body = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowException:
        return None
    return list(body.columns) if skip + len(body) == lines + (text[-1] not in "\r\n") else None


def _frame(columns: list[pa.ChunkedArray]) -> pd.DataFrame:
    trimmed = map(pc.utf8_trim_whitespace, columns)
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    frame: pd.DataFrame = pa.table(cells, names=list(map(str, range(len(cells))))).to_pandas()
    return frame


def _check_lengths(
    table: pd.DataFrame, records: list[list[str]], header: list[str], first_row: int, separator: str
) -> None:
    """A row with a cell too many or too few has its values under the wrong names."""
    origin = origin_of(table)
    assert origin.rows is not None
    named = max(j for j, name in enumerate(header, 1) if name.strip())
    kept = {row: records[row - first_row] for row in origin.rows.tolist()}
    usual = Counter(map(len, kept.values())).most_common(1)[0][0]
    for row, record in kept.items():
        if len(record) < named:
            remedy = "Add the missing cells, even if blank, or export the file again."
        elif len(record) not in (len(header), usual) or any(map(str.strip, record[named:])):
            remedy = f"Put quotation marks around a value that holds {separator!r}, or name "
            remedy += "every column."
        else:
            continue
        raise SmallpoolError(
            f"{origin.name}, row {row}: the header names {named} columns, but this row has "
            f"{len(record)}. {remedy}"
        )

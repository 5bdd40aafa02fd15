"""Tables out, safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from smallpool_client.files.atomic import replacing
from smallpool_shared.errors import SmallpoolError

_FORMULA = r"^\s*[-+=@]."
_NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?%?"
_HARMLESS = rf"^{_NUMBER}(\|{_NUMBER})*$"  # a number, or a set of labels such as -1|1
_NEEDS_QUOTES = '[",;\t\r\n]'  # in any reader's idea of a separator
_SHEET_ROWS = 1_048_575


def write_table(table: pd.DataFrame, path: Path | str) -> None:
    """CSV, unless the name ends in .tsv, .xlsx or .parquet. The index is not written."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".ods", ".gz", ".zip"):
        raise SmallpoolError(f"Cannot write {suffix} files. Use .csv, .tsv, .xlsx or .parquet.")
    with replacing(path) as stream:
        if suffix == ".xlsx":
            _write_workbook(table, stream)
        elif suffix == ".parquet":
            from pyarrow import parquet

            names = list(map(str, table.columns))
            parquet.write_table(pa.table(_columns(table), names=names), stream)
        else:
            write_csv(table, stream, "\t" if suffix == ".tsv" else ",")


def write_csv(table: pd.DataFrame, stream: BinaryIO, separator: str = ",") -> None:
    """Text that a spreadsheet would run gets a leading apostrophe, which our reader takes off."""
    names, columns = pa.array(list(map(str, table.columns)), pa.string()), _columns(table)
    texts = list(filter(_is_text, columns))
    if any(pc.all(pc.string_is_ascii(text)).as_py() is False for text in (names, *texts)):
        stream.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
    safe = [_disarmed(column) if _is_text(column) else column for column in columns]
    options = pyarrow.csv.WriteOptions(
        delimiter=separator, quoting_header=_quoting([names]), quoting_style=_quoting(texts)
    )
    pyarrow.csv.write_csv(pa.table(safe, names=_disarmed(names).to_pylist()), stream, options)


def _columns(table: pd.DataFrame) -> list[pa.Array]:
    """Numbers as numbers, and all else as text."""
    plain = (c if c.dtype.kind in "iuf" else c.astype("string") for _, c in table.items())
    return [pa.array(column, from_pandas=True) for column in plain]


def _is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _quoting(texts: Iterable[pa.Array]) -> str:
    """Arrow quotes all text or none."""
    is_needed = any(pc.any(pc.match_substring_regex(own, _NEEDS_QUOTES)).as_py() for own in texts)
    return "needed" if is_needed else "none"


def _disarmed(texts: pa.Array) -> pa.Array:
    is_formula = pc.match_substring_regex(texts, f"(?s){_FORMULA}")
    if not pc.any(is_formula).as_py():
        return texts
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _HARMLESS))
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _write_workbook(table: pd.DataFrame, stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > _SHEET_ROWS:
        raise SmallpoolError(f"A workbook holds {_SHEET_ROWS:,} rows at most. Write a .csv file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("smallpool")
    sheet.freeze_panes = "A2"

    def cell(value: object) -> object:
        if not isinstance(value, str) and value not in (float("inf"), -float("inf")):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        text.data_type = "s"  # or a leading = would make it a formula
        return text

    sheet.append([cell(str(name)) for name in table.columns])
    for row in zip(*(column.to_pylist() for column in _columns(table)), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(stream)

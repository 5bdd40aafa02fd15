"""Excel and OpenDocument workbooks. Cells keep their types."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from smallpool_client.files.reading.find_table import (
    HEAD_ROWS,
    check_size,
    find_header,
    tidy,
    with_types,
)
from smallpool_client.files.reading.options import MAX_BYTES
from smallpool_client.files.reading.origin import Origin, quote, quote_all
from smallpool_client.files.reading.text import text_of
from smallpool_client.files.reading.totals import is_value
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.words import squash

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_MAX_CELLS = 100_000_000
_CLEARLY_LARGER = 5


def read_workbook(data: bytes, sheet: str | None, origin: Origin) -> pd.DataFrame:
    try:
        _check_unpacked_size(data, origin.name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        chosen = _choose_sheet(book, sheet, origin.name)
    except SmallpoolError:
        raise
    except _DAMAGE:
        raise SmallpoolError(
            f"{origin.name} cannot be opened as a workbook: it is damaged, has a password, or is "
            "another kind of file. Save it again as .xlsx or .csv, without a password."
        ) from None
    check_size(origin.name, chosen.height, chosen.width)
    if len(book.sheet_names) > 1:
        origin = replace(origin, notes=(f"Read the sheet {quote(chosen.name)}.",))
    rows: list[list[object]] = [list(row) for row in chosen.to_python(skip_empty_area=False)]
    # A cell that is merged downwards applies to each of its rows.
    for (first, column), (last, _) in chosen.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1]:
            row[column : column + 1] = rows[first][column : column + 1]
    top = find_header(rows)
    if top is None:
        raise SmallpoolError(f"The sheet {quote(chosen.name)} of {origin.name} is empty.")
    cells = [[_value(cell) for cell in row] for row in rows[top + 1 :]]
    body = pd.DataFrame(cells, columns=range(len(rows[top])), dtype=object)
    return with_types(tidy(body, rows[top], top + 2, origin))


def _value(cell: object) -> object:
    if isinstance(cell, str):
        return cell.strip() or None
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if is_whole and isinstance(cell, float) else cell


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, name: str) -> CalamineSheet:
    """The one sheet of data, beside any notes, dictionary or small summary."""
    if wanted is not None:
        found = [s for s in book.sheet_names if squash(s) == squash(wanted)]
        if not found:
            choices = quote_all(book.sheet_names)
            raise SmallpoolError(f"{name} has no sheet {quote(wanted)}. Choose one of: {choices}.")
        return _load(book, wanted if wanted in found else found[0])
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [_load(book, title) for title in visible or book.sheet_names]
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    tables = [(sheet, header) for sheet in sheets if (header := _header_of_data(sheet))]
    if not sheets:
        raise SmallpoolError(f"{name} has no sheets. Save it again as .xlsx or .csv.")
    if not tables:
        return sheets[0]
    largest, names = tables[0]
    for other, other_names in tables[1:]:
        is_small = other.height * other.width * _CLEARLY_LARGER <= largest.height * largest.width
        if not is_small or len(names & other_names) > len(names) / 2:
            choices = quote_all([sheet.name for sheet, _ in tables])
            raise SmallpoolError(f"{name} has data in {choices}. Choose one with --sheet.")
    return largest


def _load(book: CalamineWorkbook, title: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _header_of_data(sheet: CalamineSheet) -> set[str]:
    """The sheet's column names, if there are numbers or dates under them."""
    rows = sheet.to_python(nrows=HEAD_ROWS)
    top = find_header(rows)
    if top is None or not any(is_value(text_of(c)) for row in rows[top + 1 :] for c in row):
        return set()
    return {squash(text_of(cell)) for cell in rows[top]} - {""}


def _check_unpacked_size(data: bytes, name: str) -> None:
    """A small file can unpack to more than fits in memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        too_large = sum(part.file_size for part in archive.infolist()) > MAX_BYTES
        for part in archive.infolist():
            if part.filename.startswith("xl/worksheets/") and not part.flag_bits & 1:
                with archive.open(part) as stream:
                    if corner := _DIMENSION.search(stream.read(4096)):
                        letters = enumerate(reversed(corner[1]))
                        width = sum((letter - 64) * 26**place for place, letter in letters)
                        too_large |= width * int(corner[2]) > _MAX_CELLS
    if too_large:
        raise SmallpoolError(
            f"{name} is too large for a workbook: the limit is {_MAX_CELLS:,} cells a sheet. "
            "Delete stray cells far from the table, or save it as CSV."
        )

import datetime as dt

import pytest
from openpyxl import Workbook

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.reading.reader import read_table
from smallpool_shared.errors import SmallpoolError
from tests.support.tables import CLEAN, SCHEMA, rows_of

CUSTOMERS = [
    CLEAN.split("\n")[0].split(","),
    ["007", dt.datetime(2024, 1, 31, 9), 1234.5, 0.07, "Café", True, 1],
    ["008", dt.date(2024, 2, 1), "-20,25", 0.125, "gold plus", False, 0],
    ["009", "5 Dec 2023", "N/A", 0, "Café", "no", 0],
    ["010", dt.date(2024, 3, 2), 2000, 0.5, None, True, None],
]
DICTIONARY = [["Column", "Meaning"], *[[f"column {i}", "words"] for i in range(30)]]


def workbook(folder, change=lambda book: None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_the_data_is_found_among_notes_titles_and_totals(tmp_path):
    data = [[], ["Our customers"], *CUSTOMERS, [], ["Total", None, 3214.25]]
    path = workbook(tmp_path, About=DICTIONARY, Data=data, Summary=[["Count"], [4]], Empty=[])
    assert to_rows(read_table(path), SCHEMA).to_bytes() == rows_of(tmp_path, CLEAN).to_bytes()


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = workbook(tmp_path, Old=CUSTOMERS + CUSTOMERS[1:] * 20, New=CUSTOMERS)
    with pytest.raises(SmallpoolError, match=r"'Old', 'New'.*--sheet"):
        read_table(path)
    assert len(read_table(path, sheet="new")) == 4
    with pytest.raises(SmallpoolError, match="no sheet 'Next'"):
        read_table(path, sheet="Next")


def test_a_message_names_the_sheets_row(tmp_path):
    path = workbook(tmp_path, Data=[[], [], *CUSTOMERS, ["011", None, "lots", 0, "Café"]])
    with pytest.raises(SmallpoolError, match="row 8, column 'spend'"):
        to_rows(read_table(path), SCHEMA)


def test_a_cell_merged_downwards_fills_its_rows(tmp_path):
    path = workbook(tmp_path, lambda book: book["Data"].merge_cells("E4:E5"), Data=CUSTOMERS)
    assert read_table(path)["plan"][3] == "Café"


def test_a_damaged_workbook_is_named(tmp_path):
    path = workbook(tmp_path, Data=CUSTOMERS)
    data = path.read_bytes()
    start = data.index(b"xl/worksheets/sheet1.xml") + 30
    path.write_bytes(data[:start] + b"\xff" * 40 + data[start + 40 :])
    with pytest.raises(SmallpoolError, match="damaged"):
        read_table(path)


def test_a_far_stray_cell_is_refused_before_loading(tmp_path):
    path = workbook(tmp_path, lambda book: book["Data"].cell(20_000, 16_000, "x"), Data=CUSTOMERS)
    with pytest.raises(SmallpoolError, match="stray cells"):
        read_table(path)

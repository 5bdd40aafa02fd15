import csv
import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest

from smallpool_client.files.atomic import replacing
from smallpool_client.files.reading.reader import read_table
from smallpool_client.files.reading.text import text_of
from smallpool_client.files.writer import write_table
from smallpool_shared.errors import SmallpoolError

TABLE = pd.DataFrame(
    {
        "=id": ["007", "=1+1", "@SUM(A1)", "-2+3", "+cmd", "-5", "-1|1", 'é "a",\nb'],
        "value": [-1.5, 0.1 + 0.2, np.nan, 1e-20, 2, 3, 4, 5],
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write_table(TABLE, tmp_path / "new" / f"out.{suffix}")
    table = read_table(tmp_path / "new" / f"out.{suffix}")
    assert list(map(text_of, table["=id"])) == list(map(text_of, TABLE["=id"]))
    np.testing.assert_allclose(table["value"].astype(float), TABLE["value"], rtol=1e-15)


def test_csv_holds_no_formula_and_numbers_stay_numbers(tmp_path):
    write_table(TABLE, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first[:8] == ("'=id", "007", "'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd", "-5", "-1|1")
    assert second[1:4] == ("-1.5", "0.30000000000000004", "")


def test_a_workbook_holds_no_formula(tmp_path):
    write_table(TABLE, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert sheet["B2"].value == -1.5


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(SmallpoolError, match="disk full"), replacing(path) as stream:
        stream.write(b"half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["shop.db", "shop.db-wal"])
def test_no_output_replaces_a_database(tmp_path, name):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE customers (id)")
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SmallpoolError, match="is a database"):
            write_table(TABLE, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before

"""Any bytes give rows that follow the schema, or a clean error."""

import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool_client.files.checking.check import check_table
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.drafting.schema_file import read_schema, schema_text
from smallpool_client.files.reading.reader import read_table
from smallpool_client.files.writer import write_table
from smallpool_shared.errors import SmallpoolError
from tests.support.fuzz import mutated, mutations
from tests.support.tables import CLEAN, SCHEMA, rows_of, save

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
TABLE = pd.read_csv(io.StringIO(CLEAN), dtype={"customer_id": str})
# Letters that mean something to a CSV file, a number or a date reach further than any others.
TELLING = st.text("0123456789.,;-+/:%$€e()'\" \t\r\n", max_size=12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    save(folder, gzip.compress(CLEAN.encode(), mtime=0), "clean.gz")
    save(folder, CLEAN, "clean.csv")
    for suffix in ("xlsx", "parquet"):
        write_table(TABLE, folder / f"clean.{suffix}")
    return folder


def use(path):
    """All that a command does with a file."""
    try:
        table = read_table(path)
    except SmallpoolError:
        return
    with suppress(SmallpoolError):
        draft_schema(table, "churned")
    with suppress(SmallpoolError):
        check_table(table, SCHEMA)
    with suppress(SmallpoolError):
        rows = to_rows(table, SCHEMA)
        assert rows.values.shape == (len(table), len(SCHEMA.columns))
        assert not np.isinf(rows.values).any()
        assert set(rows.labelled().y) <= {0, 1}


@seeded
@given(st.binary(max_size=200) | TELLING)
def test_any_content(folder, content):
    use(save(folder, content))


@pytest.mark.parametrize("suffix", ["csv", "gz", "parquet", "xlsx"])
@seeded
@given(mutations)
def test_a_damaged_file(folder, suffix, edits):
    use(save(folder, mutated((folder / f"clean.{suffix}").read_bytes(), edits)))


@seeded
@given(mutations)
def test_a_damaged_sheet_in_a_sound_archive(folder, edits):
    with (
        zipfile.ZipFile(folder / "clean.xlsx") as clean,
        zipfile.ZipFile(folder / "damaged.xlsx", "w") as damaged,
    ):
        for name in clean.namelist():
            part = clean.read(name)
            damaged.writestr(name, mutated(part, edits) if name.endswith("sheet1.xml") else part)
    use(folder / "damaged.xlsx")


@seeded
@given(st.sampled_from(["007", "2024-01-31", "1234.5", "0.07", "yes"]), TELLING | st.text())
def test_any_cell(folder, old, new):
    use(save(folder, CLEAN.replace(old, '"' + new.replace('"', '""') + '"', 1)))


@seeded
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_an_amount_is_read_as_it_was_meant(folder, cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    rows = rows_of(folder, f"spend;churned\n{written};1\n")
    assert rows.values[0, 1] == cents / 100


@seeded
@given(mutations)
def test_a_damaged_schema_file(folder, edits):
    text = schema_text(SCHEMA)
    damaged = mutated(text[text.index("format =") :].encode(), edits)
    try:
        schema = read_schema(save(folder, damaged, "schema.toml"))
    except SmallpoolError:
        return
    assert read_schema(save(folder, schema_text(schema), "schema.toml")) == schema

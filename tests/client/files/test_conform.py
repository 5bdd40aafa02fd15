import datetime as dt
import decimal
import hashlib

import numpy as np
import pandas as pd
import pytest

from smallpool_client.files.conforming.conform import (
    business_names,
    keys_for,
    match_columns,
    to_rows,
)
from smallpool_client.files.conforming.matching import suggest_columns
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.reading.reader import read_table
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import UNSEEN
from tests.support.tables import SCHEMA, read_cells

NUMBERS = {
    "1,234,567": 1234567,
    "1.234.567,5": 1234567.5,
    "1 234,5": 1234.5,
    "1'234.50": 1234.5,
    "12,34,567": 1234567,
    "0,125": 0.125,
    "1.234": 1.234,
    "\N{MINUS SIGN}5": -5,
    "5-": -5,
    "-$5": -5,
    "$(5.00)": -5,
    "USD 5": 5,
    "$ -": 0,
    "1.5E+3": 1500,
    ".5": 0.5,
    "14.3%": 0.143,
}


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("text", NUMBERS)
def test_numbers_as_written(text, repeats):
    assert read_cells("number", [text] * repeats) == [NUMBERS[text]] * repeats


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize(
    "cell", ["1,23,4", "1-2", "(5", "5 kg", "1 2", "10²", "inf", "1e999", np.inf]
)
def test_what_is_no_number_is_refused(cell, repeats):
    with pytest.raises(SmallpoolError, match="index 0, column 'x'"):
        read_cells("number", [cell] * repeats)


def test_a_real_number_among_text_takes_no_decimal_mark():
    cells = [1.234, decimal.Decimal("2.345"), "1,5", "1.234"]
    assert read_cells("number", cells) == [1.234, 2.345, 1.5, 1234]


@pytest.mark.parametrize("repeats", [1, 100])
def test_a_duration_is_a_number_of_days(repeats):
    assert read_cells("number", [pd.Timedelta(hours=36)] * repeats) == [1.5] * repeats


def test_a_column_in_percent_keeps_its_scale():
    assert read_cells("number", ["7%", "20"], unit="%") == [7, 20]


@pytest.mark.parametrize("repeats", [1, 100])
def test_a_date_is_the_day_on_the_clock(repeats):
    late = "2024-01-31 23:30:00-05:00"
    for cell in (late, pd.Timestamp(late), dt.date(2024, 1, 31), "1/31/24 11:30 PM"):
        assert read_cells("date", [cell] * repeats) == [19753] * repeats


def test_categories_match_exactly_then_loosely():
    values = read_cells(
        "category", ["a", "A", "NA", "NONE", "new", "n/a"], categories=("a", "A", "NA", "none")
    )
    np.testing.assert_array_equal(values, [0, 1, 2, 3, UNSEEN, np.nan])


def test_a_count_in_a_yes_no_column_means_yes_but_a_code_does_not():
    assert read_cells("boolean", [0, 1, 3]) == [0, 1, 1]
    for cells in ([1, 2] * 5, [0, 1, 99], ["yes", "2"]):
        with pytest.raises(SmallpoolError, match="neither yes nor no"):
            read_cells("boolean", cells)


@pytest.mark.parametrize("size", [30, 300])
def test_a_typed_table_equals_its_csv(tmp_path, size):
    rng = np.random.default_rng(0)
    blank = rng.random(size) < 0.2
    table = pd.DataFrame(
        {
            "user_id": np.where(blank, np.nan, np.arange(size)),
            "double": np.where(
                blank, np.nan, rng.normal(size=size) * 10.0 ** rng.integers(-9, 9, size)
            ),
            "single": rng.random(size).astype(np.float32),
            "count": pd.Series(rng.integers(0, 99, size), dtype="Int64").mask(blank),
            "flag": rng.random(size) < 0.5,
            "maybe": pd.Series(rng.random(size) < 0.5, dtype="boolean").mask(blank),
            "kind": pd.Categorical(rng.choice(["a", "b", None], size)),
            "when": pd.to_datetime(rng.integers(0, 10**9, size), unit="s").where(~blank),
            "y": np.where(blank, np.nan, rng.integers(0, 2, size)),
        }
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    saved, schema = read_table(tmp_path / "table.csv"), draft_schema(table, "y")
    assert draft_schema(saved, "y") == schema
    assert to_rows(saved, schema).to_bytes() == to_rows(table, schema).to_bytes()
    assert to_rows(table[7:8], schema).to_bytes() == to_rows(table, schema).take([7]).to_bytes()


def test_keys_follow_the_identifier():
    rows = to_rows(pd.DataFrame({"Customer ID": [" 007", 7.0], "spend": [1, 1]}), SCHEMA)
    assert rows.keys.tolist() == keys_for(["007", "7"]).tolist()
    assert rows.keys[:1].tobytes() == hashlib.blake2b(b"007", digest_size=8).digest()


def test_keys_otherwise_follow_the_inputs_and_not_the_outcome():
    table = pd.DataFrame(
        {"spend": [1, 1, 0, 1], "discount": [0, -0.0, 1, None], "churned": [0, 1, 0, 0]}
    )
    keys = to_rows(table, SCHEMA).keys.tolist()
    assert keys[0] == keys[1] and len(set(keys)) == 3
    assert keys[0] == 18379828101154862897  # stored snapshots depend on this never changing


def test_an_empty_table_and_absent_columns():
    assert to_rows(pd.DataFrame({"customer_id": [], "plan": []}), SCHEMA).values.shape == (0, 5)
    assert np.isnan(to_rows(pd.DataFrame({"spend": [1]}), SCHEMA).values).sum() == 4


def test_a_mapping_beats_a_name_which_beats_an_alias():
    table = pd.DataFrame(columns=["Total spent", "SPEND", "Umsatz", "plan"])
    assert match_columns(table, SCHEMA) == {"spend": "SPEND", "plan": "plan"}
    assert match_columns(table, SCHEMA, {"spend": "umsatz", "plan": ""}) == {"spend": "Umsatz"}
    with pytest.raises(SmallpoolError, match="Did you mean 'spend'"):
        match_columns(table, SCHEMA, {"spnd": "Umsatz"})


def test_near_names_are_suggested_and_never_assumed():
    table = pd.DataFrame(columns=["Date joined", "discont", "colour"])
    assert match_columns(table, SCHEMA) == {}
    assert suggest_columns(table, SCHEMA) == {"joined": "Date joined", "discount": "discont"}


def test_business_names():
    table = pd.DataFrame({"Shop": ["North", " north", "North", 7.0, "NA"]}, index=list("abcde"))
    names = business_names(table, "shop")
    assert names.to_dict() == dict(zip("abcde", ["North"] * 3 + ["7", "NA"], strict=True))
    with pytest.raises(SmallpoolError, match=r"index 1.*business is blank"):
        business_names(pd.DataFrame({"shop": ["a", None]}), "shop")

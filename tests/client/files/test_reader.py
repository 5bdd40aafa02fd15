"""Each form of a file gives the clean file's rows, or a message that names the place."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.reading import delimited, find_table, reader
from smallpool_client.files.reading.origin import Origin, origin_of
from smallpool_client.files.reading.reader import read_table
from smallpool_shared.errors import SmallpoolError
from tests.support.tables import CLEAN, SCHEMA, rows_of, save

HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def changed(*pairs, text=CLEAN):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def with_dates(*dates):
    return changed(
        *zip(("2024-01-31", "2024-02-01", "2023-12-05", "2024-03-02"), dates, strict=True)
    )


def with_outcomes(event, other):
    return changed((",1\n", f",{event}\n"), (",0\n", f",{other}\n"))


EUROPEAN = changed((",", ";"), (".", ","))
FORMS = {
    "tabs": changed((",", "\t")),
    "bars": changed((",", "|")),
    "semicolons and decimal commas": EUROPEAN,
    "euros": changed(("1234,5", "1.234,50 €"), ("2000", "2.000 €"), text=EUROPEAN),
    "Excel's separator hint": "sep=;\n" + EUROPEAN,
    "BOM and Windows line ends": "\ufeff" + changed(("\n", "\r\n")),
    "old Mac line ends": changed(("\n", "\r")),
    "no last line end": CLEAN[:-1],
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Customers, spring\n\n" + CLEAN,
    "padded title": "Customers,,,,,,\nPrinted:,2024-04-01,,,,,\n,,,,,,\n" + CLEAN,
    "title with commas above semicolons": "North, south, east\n" + EUROPEAN,
    "empty rows": changed(("\n008", "\n\n,,,,,,\n  \n008")) + "\n\n",
    "totals row": CLEAN + "Total,,3214.25,,,,1\n",
    "totals row with no label": CLEAN + ",,3214.25,,,,\n",
    "subtotal": changed(("\n009", "\nSubtotal,,1214.25,,,,\n009")),
    "footnote": CLEAN + "\nExported from the till\n",
    "header twice": HEADER + LINES[0] + HEADER + "".join(LINES[1:]),
    "separator at each line's end": changed(("\n", ",\n")),
    "empty first column": "".join("," + line for line in (HEADER, *LINES)),
    "index column": "," + HEADER + "".join(f"{i},{line}" for i, line in enumerate(LINES)),
    "header case and spaces": " Customer ID,JOINED ,Spend, Discount,PLAN,member,Churned\n" + BODY,
    "alias": changed(("spend", "Total_Spent")),
    "category case and spaces": changed(("Café", " CAFE\u0301"), ("gold plus", "Gold\xa0 Plus.")),
    "Yes and No": with_outcomes("Yes", "no"),
    "TRUE and FALSE": with_outcomes("TRUE", "FALSE"),
    "words": with_outcomes("Churned", "stayed"),
    "1.0 and 0.0": with_outcomes("1.0", "0.0"),
    "dollars": changed(("1234.5", '"$1,234.50"'), ("-20.25", "($20.25)"), ("2000", '"$2,000"')),
    "percentages": changed(("0.07", "7%"), ("0.125", "12.5 %"), ("0.5,", "50%,")),
    "N/A": changed((",,0,", ",N/A,0,"), (",,yes,", ",n/a,yes,#N/A")),
    "guarded identifiers": changed(("007", '="007"'), ("008", "'008")),
    "day first": with_dates("31/01/2024", "01/02/2024", "5/12/2023", "2/3/24"),
    "month first": with_dates("1/31/2024", "02/01/2024", "12/5/2023 3:04 PM", "3-2-2024"),
    "dotted dates": with_dates("31.01.2024", "1.2.2024", "05.12.23", "2. 3. 2024"),
    "month names": with_dates("31 Jan 2024", '"February 1st, 2024"', "05-Dec-23", "Sat 2 Mar 2024"),
    "times and serials": with_dates("2024-01-31T23:59:59-05:00", "20240201", "45265", "2024/3/2"),
}
FAULTS = {
    "row 5, column 'spend': '12o' is not a number": "Title\n"
    + changed(("\n008", "\n\n008"), ("-20.25", "12o")),
    "row 3, column 'spend': '-20,25' does not fit": changed(("-20.25", '"-20,25"')),
    "row 3, column 'spend': '€20' is in €": changed(("1234.5", "$5"), ("-20.25", "€20")),
    "row 5, column 'discount': '50' has no %": changed(("0.07", "7%"), ("0.5,", "50,")),
    "row 2, column 'joined': '2024-02-30' is not a date": changed(("01-31", "02-30")),
    "row 3, column 'joined': '02/13/2024' does not fit": with_dates(
        "31/01/2024", "02/13/2024", "", ""
    ),
    "row 2, column 'member': 'maybe' is neither": changed(("yes,1", "maybe,1")),
    "row 2, column 'churned': '2' is not one of": with_outcomes("2", "0"),
    "row 5: the header names 7 columns, but this row has 8": changed(("2000", "2,000")),
    "row 3: the header names 7 columns, but this row has 6": changed(("-20.25,", "")),
    "row 3: a cell starts with a quotation mark": changed(("gold", '"gold')),
    "line 2: this is not utf-8 text.*--encoding": CLEAN.encode("cp1252"),
    "not plain text": b"a\0b\0",
    "is empty": "\n \n",
    "a header but no rows": HEADER,
    "damaged or incomplete": gzip.compress(CLEAN.encode())[:-20],
    "cannot be opened as a workbook": b"PK\x03\x04 and no more",
    "two columns that could be 'spend'": changed(("discount", "spend")),
    "none of the expected columns": "a,b\n1,2\n",
}


def test_the_clean_file_has_the_right_values(tmp_path):
    rows = rows_of(tmp_path, CLEAN)
    expected = [
        [19753, 1234.5, 0.07, 0, 1],
        [19754, -20.25, 0.125, 1, 0],
        [19696, np.nan, 0, 0, 0],
        [19784, 2000, 0.5, np.nan, 1],
    ]
    np.testing.assert_array_equal(rows.values, expected)
    np.testing.assert_array_equal(rows.y, [1, 0, 0, np.nan])
    assert read_table(save(tmp_path, CLEAN))["customer_id"].tolist() == ["007", "008", "009", "010"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(tmp_path, form):
    assert rows_of(tmp_path, FORMS[form]).to_bytes() == rows_of(tmp_path, CLEAN).to_bytes()


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named(tmp_path, message):
    with pytest.raises(SmallpoolError, match=message):
        rows_of(tmp_path, FAULTS[message])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_named(tmp_path, encoding):
    rows = rows_of(tmp_path, CLEAN.encode(encoding), encoding=encoding)
    assert rows.to_bytes() == rows_of(tmp_path, CLEAN).to_bytes()


@pytest.mark.parametrize(
    ("text", "option", "choices"),
    [
        ("spend;plan\n1.234;Café\n", "decimal", {"point": 1.234, "comma": 1234}),
        ('spend,plan\n"1,234",Café\n', "decimal", {"point": 1234, "comma": 1.234}),
        ("joined,plan\n01/02/2024,Café\n", "date_order", {"dmy": 19754, "mdy": 19724}),
    ],
)
def test_an_ambiguous_cell_needs_an_option(tmp_path, text, option, choices):
    with pytest.raises(SmallpoolError, match=f"row 2.*could be.*--{option.replace('_', '-')}"):
        rows_of(tmp_path, text)
    for choice, value in choices.items():
        assert (
            rows_of(tmp_path, text, **{option: choice}).values[0, int(option == "decimal")] == value
        )


def test_other_columns_settle_an_ambiguous_one(tmp_path):
    rows = rows_of(tmp_path, "joined;left;spend;discount\n01/02/2024;12/31/2024;1.234;0,5\n")
    assert rows.values[0, :2].tolist() == [19724, 1234]


def test_a_filtered_table_still_names_the_files_row(tmp_path):
    table = read_table(save(tmp_path, "Title\n" + changed(("2000", "much"))))
    with pytest.raises(SmallpoolError, match="row 6,"):
        to_rows(table[table["churned"].isna()], SCHEMA)


@pytest.mark.parametrize("last", ["Total,3,gold", "Ann,,", ",6,gold", "Total Care,3,"])
def test_a_last_customer_is_not_mistaken_for_a_total(tmp_path, last):
    text = f"name,spend,plan\nA,1,x\nB,2,x\nC,3,x\n{last}\n"
    assert len(read_table(save(tmp_path, text))) == 4


def test_what_was_left_out_is_noted(tmp_path):
    notes = origin_of(read_table(save(tmp_path, "Title\n" + FORMS["totals row"]))).notes
    assert "row 2" in notes[0] and "row 7" in notes[1]


def test_parquet_keeps_types_and_long_identifiers(tmp_path):
    typed = pd.read_csv(io.StringIO(CLEAN), dtype={"customer_id": str}, parse_dates=["joined"])
    typed["account"] = pd.array([2**60 + 1, None, 1, 2])
    data = typed.to_parquet()
    assert rows_of(tmp_path, data).to_bytes() == rows_of(tmp_path, CLEAN).to_bytes()
    assert read_table(save(tmp_path, data))["account"][0] == 2**60 + 1


def test_damaged_parquet_is_named(tmp_path):
    data = pd.DataFrame({"plan": ["gold"]}).to_parquet(compression=None)
    for damaged in (data[:-9], data.replace(b"gold", b"g\xffld")):
        with pytest.raises(SmallpoolError, match="damaged"):
            read_table(save(tmp_path, damaged))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(SmallpoolError, match="1,001 columns"):
        read_table(save(tmp_path, ",".join(f"c{i}" for i in range(1001)) + "\n"))
    monkeypatch.setattr(find_table, "MAX_ROWS", 3)
    with pytest.raises(SmallpoolError, match="more than 3 rows"):
        read_table(save(tmp_path, CLEAN))
    monkeypatch.setattr(reader, "MAX_BYTES", 1000)
    for content in (CLEAN * 9, gzip.compress(CLEAN.encode() * 9)):
        with pytest.raises(SmallpoolError, match="GB, the limit"):
            read_table(save(tmp_path, content))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(SmallpoolError, match="Cannot read"):
            read_table(path)


CELLS = st.sampled_from(["1", "a b", "x,y", "x\ny", '"', 'a"b', '5"', "é", ""])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=9), st.sampled_from(["\n", "\r\n"]))
def test_every_cell_keeps_its_place_across_blocks(cells, end):
    rows = [["1", "2", "3"]] * 5 + [[str(k), *pair] for k, pair in enumerate(cells)]
    csv.writer(text := io.StringIO(), lineterminator=end).writerows([["Title"], "abc", *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_ROWS", 2)
        patch.setattr(delimited, "_FRAME_ROWS", 3)
        table = delimited.read_delimited(text.getvalue(), Origin("file"))
    assert table.fillna("").to_numpy().tolist() == rows
    assert origin_of(table).rows.tolist() == list(range(3, len(rows) + 3))


def test_a_very_long_cell_is_read_whole(tmp_path):
    table = read_table(save(tmp_path, f"id,note\n1,short\n2,{'x' * 200_000}\n"))
    assert list(map(len, table["note"])) == [5, 200_000]


def test_a_row_of_dashes_is_no_customer(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,plan,spend\n,-,--\nA,-,-\nB,basic,5\n-,-,-\n")
    assert list(read_table(path)["id"]) == ["A", "B"]

import numpy as np
import pandas as pd
import pytest

from smallpool_client.files.checking.check import check_table
from smallpool_client.files.checking.check_text import render_check
from smallpool_client.files.reading.reader import read_table
from tests.support.tables import CLEAN, SCHEMA, save


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    churned = rng.integers(0, 2, 60)
    return pd.DataFrame(
        {
            "customer_id": np.arange(60),
            "joined": pd.date_range("2024-01-01", periods=60),
            "spend": rng.uniform(100, 900, 60) + 300 * churned,
            "discount": rng.random(60),
            "plan": rng.choice(["Café", "gold plus"], 60),
            "member": rng.random(60) < 0.5,
            "churned": churned,
        }
    )


@pytest.mark.parametrize(
    ("column", "change", "kind", "blocking"),
    [
        ("spend", lambda t: t.spend * 100, "unit", True),
        ("spend", lambda t: t.spend / 2000, "unit", False),
        ("spend", lambda t: t.spend.mask(t.index == 3, 99999), "range", False),
        ("spend", lambda t: "lots", "unreadable", True),
        ("spend", lambda t: t.spend + 2000 * (1 - t.churned), "leak", False),
        ("joined", lambda t: t.joined.where(t.churned == 1), "leak", False),
        ("plan", lambda t: np.where(t.churned, "Café", "gold plus"), "leak", False),
        ("plan", lambda t: t.plan.mask(t.index < 2, "silver"), "unseen", False),
        ("churned", lambda t: 1, "constant", False),
        ("customer_id", lambda t: t.customer_id % 58, "duplicate", False),
        ("customer_id", lambda t: [f"1.{i:02}E+15" for i in t.index], "identifier", False),
    ],
)
def test_each_problem_is_found_alone(table, column, change, kind, blocking):
    assert check_table(table, SCHEMA).findings == ()
    check = check_table(table.assign(**{column: change}), SCHEMA)
    assert [(f.kind, f.column) for f in check.findings] == [(kind, column)]
    assert check.ok is not blocking


def test_an_unlisted_category_is_not_assumed_to_be_a_mistake(table):
    (finding,) = check_table(table.assign(plan="silver"), SCHEMA).findings
    assert "usual for rare values. If one is another spelling" in finding.message


def test_a_customer_may_return_to_be_scored(table):
    check = check_table(pd.concat([table, table.assign(churned=np.nan)]), SCHEMA)
    assert (check.rows, check.labelled, check.findings) == (120, 60, ())


def test_repeated_rows_are_found_without_an_identifier(table):
    check = check_table(pd.concat([table, table[:1]]).drop(columns="customer_id"), SCHEMA)
    assert [finding.kind for finding in check.findings] == ["duplicate"]


def test_the_wrong_file_is_blocked():
    assert not check_table(pd.DataFrame({"a": [1]}), SCHEMA).ok


def test_the_text_says_what_was_understood(tmp_path):
    text = CLEAN.replace("spend", "Total spent").replace("discount", "My discount\x1b")
    report = render_check(check_table(read_table(save(tmp_path, text)), SCHEMA))
    assert "4 rows, 3 to learn from" in report
    assert "Total spent (as spend)  input       -20.25 to 2,000, 1 blank" in report
    assert "--map 'discount=My discount" in report and "Nothing matches 'discount'" in report
    assert "\x1b" not in report

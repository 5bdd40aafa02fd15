import numpy as np
import pandas as pd
import pytest

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import MOST_CATEGORIES, draft_schema
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.days import to_date

N = 60
COUNT = np.arange(N)


def draft(min_rows=1, **columns):
    table = pd.DataFrame(
        {name: np.resize(np.array(cells, object), N) for name, cells in columns.items()}
    )
    return draft_schema(table.assign(y=COUNT % 2), "y", min_rows=min_rows)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("week", COUNT, "number"),
        ("paid", COUNT * 1000, "number"),
        ("Balance", COUNT * 1.5, "number"),
        ("phone", COUNT * 3, "number"),
        ("price_index", COUNT, "number"),
        ("number_of_orders", COUNT, "number"),
        ("price", ["$5", "Unknown", "$7.50"], "number"),
        ("constant", [3], "number"),
        ("email", ["Yes", "no"], "boolean"),
        ("flag", [0, 1, None], "boolean"),
        ("sex", ["F"], "category"),
        ("claims", ["none", "1", "2 to 4"], "category"),
        ("plan_id", [1, 2, 3], "category"),
        ("zip", ["02134", "10001"], "category"),
        ("seen", pd.date_range("2024-01-01", periods=N).strftime("%d/%m/%Y"), "date"),
        ("order_date", COUNT + 45000, "date"),
        ("customerID", COUNT // 6, "identifier"),
        ("RowNumber", COUNT, "identifier"),
        ("PolicyNumber", COUNT, "identifier"),
        ("Phone", COUNT + 5550100, "identifier"),
        ("contact", ["a@example.org", "b@example.org"], "identifier"),
        ("token", [f"x{i}" for i in COUNT], "identifier"),
        ("code", [f"{i:05}" for i in COUNT], "identifier"),
    ],
)
def test_the_kind_of_a_column(name, cells, kind):
    schema = draft(**{name: cells})
    assert [c.type for c in schema.columns] + ["identifier"] * len(schema.identifiers) == [kind]


def test_a_customers_id_comes_before_other_identifiers():
    schema = draft(RowNumber=COUNT, name=[f"n{i}" for i in COUNT], CustomerId=COUNT)
    assert schema.identifiers == ("CustomerId", "name", "RowNumber")


def test_a_typing_error_does_not_turn_numbers_into_categories():
    with pytest.raises(SmallpoolError, match="index 59, column 'age': '4o'"):
        draft(age=[*range(N - 1), "4o"])


def test_an_unknown_outcome_is_no_class():
    table = pd.DataFrame({"y": ["Yes", "No", "Unknown"] * 5})
    assert len(to_rows(table, draft_schema(table, "y")).labelled()) == 10


def test_blank_duplicate_and_business_columns():
    table = pd.DataFrame(
        [[1, 1, None, 5, 0], [2, 2, None, 6, 1]], columns=["a", "a", "b", "shop_id", "y"]
    )
    schema = draft_schema(table, "Y", "shop id")
    assert ([c.name for c in schema.columns], schema.identifiers) == (["a"], ())
    assert to_rows(table, schema).values.tolist() == [[1], [2]]


def test_categories_are_merged_cut_and_in_a_fixed_order():
    cells = ["gold"] * 3 + ["GOLD ", "basic", "basic", "basic", "rare", "rare"] + [None] * N
    assert draft(plan=cells).columns[0].categories == ("basic", "gold", "rare")
    assert draft(3, plan=cells).columns[0].categories == ("basic", "gold")
    table = pd.DataFrame(
        {"town": [f"t{i % 99}" for i in range(400)] + ["z"] * 6, "y": [0, 1] * 203}
    )
    towns = draft_schema(table, "y").columns[0].categories
    assert len(towns) == MOST_CATEGORIES and "z" in towns
    assert draft_schema(table[::-1], "y").columns[0].categories == towns


@pytest.mark.parametrize("scale", [1e-7, 0.03, 1, 977, 1e12])
@pytest.mark.parametrize("centre", [-40, 0, 3, 2000])
def test_a_range_is_round_and_wide_but_not_useless(scale, centre):
    cells = scale * (centre + np.random.default_rng(0).normal(size=N))
    column = draft(x=cells).columns[0]
    assert column.low < cells.min() and cells.max() < column.high
    assert column.high - column.low < 2.6 * np.ptp(cells)
    assert all(float(f"{bound:.5g}") == bound for bound in (column.low, column.high))


def test_a_shared_range_does_not_show_an_outlier():
    assert draft(3, x=[*(k + 0.5 for k in range(N - 1)), 987654]).columns[0].high == 80


def test_dates_have_years_ahead():
    column = draft(x=["2024-03-01", "2024-07-09"]).columns[0]
    assert [str(to_date(day)) for day in (column.low, column.high)] == ["2023-01-01", "2030-01-01"]


@pytest.mark.parametrize(
    ("name", "cells", "task", "labels", "purpose"),
    [
        ("Exited", [1.0, 1.0, 0.0, None], "binary", ("0", "1"), "churn"),
        ("is_default", [True, True, False], "binary", ("False", "True"), "default"),
        ("FraudFound", ["Yes", "Yes", "yes", "Y", "No"], "binary", ("No", "Yes"), "fraud"),
        ("status", ["Churned", "Churned", "Stayed"], "binary", ("Stayed", "Churned"), "churn"),
        ("not_churned", [0, 1], "binary", ("0", "1"), "other"),
        ("colour", ["red", "red", "blue"], "binary", ("red", "blue"), "other"),
        ("change", [1, 0, -1], "multiclass", ("-1", "0", "1"), "other"),
        ("units_sold", [0, 1, 2], "count", (), "demand"),
        ("bookings", [0, 1, 2], "count", (), "other"),
        ("score", [0.5, 1, 2], "regression", (), "other"),
        ("age", list(range(20, 80)), "regression", (), "other"),
        ("visits", [0, 0, 1, 2, 3, 5, 9, 40], "count", (), "other"),
        ("spend", [0, 0, 0, 4.5, 12, 20, 90], "amount", (), "other"),
        ("revenue", [300, 500, 700, 900, 1500, 9000], "amount", (), "other"),
        ("profit", [-3, 0, 0, 4.5, 12, 20, 90], "regression", (), "other"),
    ],
)
def test_the_target(name, cells, task, labels, purpose):
    table = pd.DataFrame({name: cells * 5})
    schema = draft_schema(table, name)
    assert (schema.target.task, schema.target.labels, schema.purpose) == (task, labels, purpose)
    assert len(to_rows(table, schema).labelled()) == table[name].count()


@pytest.mark.parametrize("seed", range(5))
def test_whole_numbers_are_classes_only_if_the_columns_show_that_they_have_no_order(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(400, 4))).add_prefix("x")
    codes = (1.5 * x.to_numpy() + rng.gumbel(size=x.shape)).argmax(axis=1)
    capped = np.minimum(rng.poisson(np.exp(0.5 + 0.7 * x["x0"])), 3)
    tasks = [draft_schema(x.assign(y=y), "y").target.task for y in (codes, capped)]
    assert tasks == ["multiclass", "count"]
    assert draft_schema(x.assign(y=capped), "y", plain=True).target.task == "regression"


@pytest.mark.parametrize("name", ["week", "week_id", "semana", "age"])
def test_a_number_counts_time_by_its_values(name):
    rng = np.random.default_rng(0)
    panel = np.tile(np.arange(100, 160), 10)[rng.random(600) < 0.97]
    for values, is_clock in [(panel, True), (rng.integers(18, 78, len(panel)), False)]:
        table = pd.DataFrame({name: values, "y": rng.normal(size=len(values))})
        (column,) = draft_schema(table, "y").columns
        assert (column.type, column.counts_time) == ("number", is_clock)


@pytest.mark.parametrize(
    ("cells", "target", "task", "message"),
    [
        ([0, 1], "chrun", None, "Did you mean 'churn'"),
        (["No", "no", "N"], "churn", None, "holds only"),
        ([None, None], "churn", None, "holds no values"),
        ([0, 1, 2], "churn", "binary", "at most 2 values"),
        (["Yes", "No"] * 20 + ["Yse"], "churn", None, "index 40.*'Yse'"),
        (["a", "b"], "churn", "regression", "not a number"),
        (["a|b", "c"], "churn", None, "cannot hold"),
    ],
)
def test_a_target_that_cannot_be_learned(cells, target, task, message):
    with pytest.raises(SmallpoolError, match=message):
        draft_schema(pd.DataFrame({"churn": cells}), target, task=task)

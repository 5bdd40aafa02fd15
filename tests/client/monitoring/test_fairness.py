"""The report by group, against plain figures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.monitoring.fairness import fairness_report
from smallpool_client.monitoring.fairness_text import render_fairness
from smallpool_shared.errors import SmallpoolError
from tests.support.members import PLANS, TARGETS
from tests.support.monitored import Business


def customers(shop, count, **columns):
    """A table without identifiers, and its rows."""
    rows = shop.customers(count)
    labels = shop.schema.target.labels
    table = pd.DataFrame(rows.values[:, :3], columns=["x0", "x1", "x2"]).assign(
        plan=np.take(PLANS, rows.values[:, 3].astype(int)),
        y=np.take(labels, rows.y.astype(int)) if labels else rows.y,
        **columns,
    )
    return table, to_rows(table, shop.schema)


def test_a_group_that_the_model_fails_stands_out(tmp_path):
    shop = Business(tmp_path)
    table, _ = customers(shop, 500, Area=["North", "north "] * 195 + ["south"] * 100 + [""] * 10)
    is_south = (table["Area"] == "south").to_numpy()
    table.loc[is_south, "y"] = table["y"].map({"stay": "leave", "leave": "stay"})
    rows = shop.predict_then_learn(to_rows(table, shop.schema))
    report = fairness_report(shop.monitor, table, "area")
    assert [(group.name, group.rows) for group in report.groups] == [
        ("North", 390),
        ("south", 100),
        ("(blank)", 10),
    ]
    south, rows = report.groups[1], rows.take(is_south)
    forecast, left = shop.model.forecast(rows), rows.y == 1
    flagged = forecast.region.members[:, 1] & ~forecast.region.members[:, 0]
    measures = (south.flagged, south.outcome_rate, south.false_alarms, south.missed, south.auc)
    assert [measure.value for measure in measures] == pytest.approx(
        [
            flagged.mean(),
            left.mean(),
            flagged[~left].mean(),
            1 - flagged[left].mean(),
            roc_auc_score(left, forecast.expected[:, 1]),
        ]
    )
    text = render_fairness(report)
    assert "'south' is covered by the margins of error less often" in text
    assert "too few to judge by: '(blank)'" in text


@pytest.mark.parametrize("task", TARGETS)
def test_like_groups_do_not_differ_and_numbers_make_quarters(tmp_path, task):
    shop = Business(tmp_path, task)
    table, rows = customers(shop, 400, age=np.arange(400) % 40 + 20)
    shop.predict(rows)
    assert "No outcome has arrived" in render_fairness(fairness_report(shop.monitor, table, "age"))
    shop.learn(rows.take(np.arange(200)))
    report = fairness_report(shop.monitor, table, "age")
    assert [(group.name, group.rows, group.outcomes) for group in report.groups] == [
        (f"{low} to {low + 9}", 100, 50) for low in (20, 30, 40, 50)
    ]
    assert "No share differs" in render_fairness(report)


def test_groups_can_come_from_a_file_of_identifiers_alone(tmp_path):
    shop = Business(tmp_path)
    layout = shop.schema.model_copy(update={"identifiers": ("customer_id",)})
    shop.use(1, shop.model.model_copy(update={"layout": layout}))
    table, _ = customers(shop, 40, customer_id=[f"synthetic-{k}" for k in range(40)])
    shop.predict_then_learn(to_rows(table, layout))
    groups = table[["customer_id"]].assign(band=["a"] * 15 + ["b"] * 25)
    report = fairness_report(shop.monitor, groups, "band")
    assert [(group.name, group.outcomes) for group in report.groups] == [("a", 15), ("b", 25)]


def test_customers_who_look_alike_are_not_given_a_group_at_random(tmp_path):
    shop = Business(tmp_path)
    table, rows = customers(shop, 40, area="north")
    shop.predict(rows)
    twins = pd.concat([table, table.head(5).assign(area="south")], ignore_index=True)
    report = fairness_report(shop.monitor, twins, "area")
    assert [(group.name, group.rows) for group in report.groups] == [("north", 35)]
    assert any(note.startswith("5 predictions are left out") for note in report.notes)


@pytest.mark.parametrize(
    ("column", "cause"),
    [("nope", "nope"), ("email", "at most 50 groups"), ("plan", "has a logged prediction")],
)
def test_a_report_that_cannot_be_made_says_why(tmp_path, column, cause):
    shop = Business(tmp_path)
    table, _ = customers(shop, 60, email=[f"synthetic-{k}" for k in range(60)])
    with pytest.raises(SmallpoolError, match=cause):
        fairness_report(shop.monitor, table, column)

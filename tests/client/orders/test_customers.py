import numpy as np
import pandas as pd
import pytest

from smallpool_client.files.checking.check import check_table
from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.files.reading.origin import origin_of
from smallpool_client.orders.customers import customer_table
from smallpool_client.orders.settings import OrderLog
from smallpool_shared.errors import SmallpoolError

LOG = OrderLog(horizon=30, cutoff="2024-03-31")
ORDERS = pd.DataFrame(
    [
        ("01", "2024-01-01", 10),
        ("01", "2024-03-31", 20),
        ("01", "2024-03-31", 5),  # a second line of the same order
        ("01", "2024-04-30", 7),  # on the horizon's last day
        ("02", "2024-02-15", 40),
        ("02", "2024-03-20", -15),
        ("02", "2024-04-10", -5),  # a refund is not a return visit
        ("03", "2024-03-10", 9),
        ("03", "2024-05-01", 9),  # a day too late
        ("04", "2024-04-20", 3),  # new since the cutoff
        (None, "2024-04-20", 3),
    ],
    columns=["Customer", "Order Date", "Total"],
)


def random_log(seed):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 150, 400), "D")
    amounts = rng.normal(30, 30, 400).round(2)
    return pd.DataFrame({"customer": rng.integers(0, 60, 400), "date": days, "amount": amounts})


def test_a_worked_example():
    table = customer_table(ORDERS, LOG)
    assert table[:3].to_numpy().tolist() == [
        ["01", 3.0, 0, 2, 35, 17.5, 1, 1, 0, 0],
        ["02", 1.5, 45, 1, 25, 25, 0, -1, 1, 1],
        ["03", 0.7, 21, 1, 9, 9, 1, 1, 0, 1],
    ]
    assert table["recency"][3:].tolist() == [1, 76, 0, 11]
    assert table["churned"][3:].isna().all()
    taken, left_out, *_ = origin_of(table).notes
    assert taken.endswith("customer from 'Customer', date from 'Order Date', amount from 'Total'.")
    assert "no customer: 1" in left_out


def test_features_equal_a_plain_count():
    orders = random_log(0)
    table = customer_table(orders, LOG).dropna().set_index("customer_id")
    assert len(table) > 40
    for customer, row in table.iterrows():
        own = orders[(orders.customer == int(customer)) & (orders.date <= LOG.cutoff)]
        ages = {(pd.Timestamp(LOG.cutoff) - day).days for day in own.date[own.amount >= 0]}
        assert (row.recency, row.frequency) == (min(ages), len(ages))
        assert row.monetary == pytest.approx(max(own.amount.sum(), 0))
        assert row.trend == sum(a < 30 for a in ages) - sum(30 <= a < 60 for a in ages)


def test_nothing_after_the_cutoff_reaches_a_feature():
    orders, other = random_log(0), random_log(1)
    rewritten = pd.concat([other[other.date > LOG.cutoff], orders[orders.date <= LOG.cutoff][::-1]])
    first, second = (customer_table(log, LOG).dropna() for log in (orders, rewritten))
    assert not first.pop("churned").equals(second.pop("churned"))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_the_table_fits_the_churn_template():
    check = check_table(customer_table(random_log(0), OrderLog(horizon=30)), read_schema("churn"))
    assert (check.findings, check.unused) == ((), ())


def test_businesses_may_use_the_same_customer_numbers():
    both = pd.concat([ORDERS.assign(shop="a"), ORDERS.assign(shop="b", Total=1)])
    table = customer_table(both, LOG.model_copy(update={"business": "shop"}))
    own = table[table.pop("shop") == "a"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own, customer_table(ORDERS, LOG))


@pytest.mark.parametrize(
    ("orders", "log", "message"),
    [
        (ORDERS, OrderLog(horizon=365), "too short"),
        (ORDERS, OrderLog(horizon=60, cutoff="2024-03-31"), "--cutoff up to 2024-03-02"),
        (ORDERS, OrderLog(cutoff="2020-01-01"), "Nobody had bought"),
        (ORDERS.rename(columns={"Total": "Betrag"}), LOG, "--map amount=NAME"),
        (ORDERS, OrderLog(customer="Total"), "One column cannot give two"),
        (ORDERS.replace("2024-03-10", ""), LOG, "index 7.*date is blank"),
        (ORDERS.replace("2024-03-10", "2042-03-10"), LOG, "index 7.*6,522 days after"),
    ],
)
def test_a_log_that_cannot_give_honest_labels_is_refused(orders, log, message):
    with pytest.raises(SmallpoolError, match=message):
        customer_table(orders, log)


def log_on(days):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(list(days), "D")
    return pd.DataFrame({"customer": np.arange(len(dates)) % 7, "date": dates, "amount": 5})


@pytest.mark.parametrize("strays", [[240], [240, 240, 500], [240, -9000]])
def test_a_few_lines_long_after_the_rest_are_refused(strays):
    with pytest.raises(SmallpoolError, match=r"index 200.*is 41 days after"):
        customer_table(log_on([*range(200), *strays]), OrderLog())


@pytest.mark.parametrize(
    "days",
    [
        [*range(0, 1000, 25), 1040],
        [*range(90), *range(365, 455), 730],
        [*range(200), *range(300, 320)],
        [*range(200), 220],
    ],
    ids=["sparse", "seasonal", "reopened", "short against the horizon"],
)
def test_a_real_gap_is_accepted(days):
    assert customer_table(log_on(days), OrderLog())["recency"][-7:].min() == 0


def test_letter_case_joins_addresses_and_is_noted_for_other_ids():
    names = ["Ann@Shop.example", "ann@shop.example", "aB", "Ab", "c"]
    table = customer_table(log_on(range(5)).assign(customer=names), OrderLog(horizon=1))
    today = table[table["churned"].isna()].set_index("customer_id")["frequency"]
    assert today.to_dict() == {"ann@shop.example": 2, "aB": 1, "Ab": 1, "c": 1}
    assert "separate customers: 2, such as 'Ab'" in " ".join(origin_of(table).notes)

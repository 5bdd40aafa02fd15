"""Only a prediction made before its outcome was known counts, and only once."""

import os
import time

import numpy as np
import pandas as pd
import pytest

from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import keys_for, to_rows
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.files.reading.origin import origin_of
from smallpool_client.monitoring import monitor as monitor_module
from smallpool_client.monitoring import predictions
from smallpool_client.monitoring.health import health
from smallpool_client.monitoring.hooks import match_source
from smallpool_client.monitoring.monitor import Monitor
from smallpool_client.orders.settings import OrderLog
from smallpool_client.source import Source
from tests.support.members import NO_NOISE, joined, recorded
from tests.support.monitored import Business, blank


@pytest.fixture
def shop(tmp_path):
    return Business(tmp_path)


def edited(rows):
    return rows.model_copy(update={"values": np.add(rows.values, [0.5, 0, 0, 0])})


def anonymous(rows):
    return rows.model_copy(update={"keys": keys_from_values(rows.values)})


def test_a_customer_counts_once_by_the_latest_prediction(shop):
    new = shop.customers(50)
    shop.predict(new)
    shop.use(2, shop.model)
    shop.predict(edited(new))
    assert health(shop.monitor).waiting == 50
    shop.learn(edited(edited(new)))
    shop.monitor.see_data(shop.data)
    outcomes = shop.monitor.outcomes.read()
    outcomes = outcomes.take(np.argsort(outcomes.keys))
    new = new.take(np.argsort(new.keys))
    assert outcomes.y.tolist() == new.y.tolist()
    assert set(outcomes.model_version) == {2}
    np.testing.assert_allclose(outcomes.expected, shop.model.forecast(edited(new)).expected)
    assert health(shop.monitor).waiting == 0


def test_known_outcomes_never_count(shop):
    training, new = shop.data, shop.customers(30)
    shop.predict(training)
    shop.predict(edited(training))
    shop.monitor.record(1, shop.model, new)  # the scored file showed these outcomes
    shop.monitor.see_data(joined(edited(training), new))
    shop.monitor.see_data(training.model_copy(update={"y": 1 - training.y}))
    assert shop.matched() == 0


def test_outcomes_that_go_missing_and_return_are_not_new(shop):
    for faulty, restored in (
        (blank(shop.data), shop.data),
        (shop.data.take([0]), edited(shop.data)),
    ):
        shop.monitor.see_data(faulty)
        shop.predict(shop.data)
        shop.monitor.see_data(restored)
    assert shop.matched() == 0


def test_outcomes_saved_before_the_prediction_but_read_after_it_do_not_count(shop):
    new, saved_at = shop.customers(30), time.time() - 1
    shop.predict(new)
    shop.monitor.see_data(joined(shop.data, new), saved_at)
    assert shop.matched() == 0


def test_a_customer_counts_again_for_their_next_outcome(shop):
    training, new = shop.data, shop.predict_then_learn(shop.customers(30))
    shop.monitor.see_data(joined(training, blank(edited(new))))
    shop.predict(edited(new))
    shop.monitor.see_data(joined(training, edited(new)))
    assert shop.matched() == 60


def test_rows_without_identifiers_match_by_their_values(shop):
    new = anonymous(shop.customers(40))
    shop.predict(joined(new, new))
    shop.learn(joined(new.take(np.arange(25)), new.take([0]), anonymous(edited(new))))
    assert shop.matched() == 25


def test_rows_scored_without_their_identifiers_are_matched_and_forgotten(shop):
    new = shop.customers(30)
    shop.predict(anonymous(joined(new, shop.data.take([0]))))
    shop.learn(new)
    assert sorted(shop.monitor.outcomes.read().keys) == sorted(new.keys)
    shop.monitor.forget(shop.data.keys[:1])
    assert not len(shop.monitor.predictions.index())


def test_a_customer_with_many_rows_has_an_outcome_for_each(shop):
    weeks = shop.customers(12).model_copy(update={"keys": np.full(12, 5, dtype=np.uint64)})
    shop.learn(weeks.take(np.arange(4)))
    for week in range(4, 12):
        shop.predict(weeks.take([week]))
    shop.learn(weeks.take([4, 5, 6]))
    shop.learn(weeks.take([7]))
    assert sorted(shop.monitor.outcomes.read().contents) == sorted(
        keys_from_values(weeks.values[4:8])
    )


def test_rows_still_match_after_the_schema_gains_a_column(shop):
    new = anonymous(shop.customers(30))
    shop.predict(new)
    rows = joined(shop.data, new)
    wider = rows.model_copy(update={"values": np.column_stack([rows.values, np.ones(len(rows))])})
    shop.monitor.see_data(anonymous(wider))
    assert shop.matched() == 30


def test_an_order_log_settles_each_prediction_by_its_own_horizon(tmp_path):
    rng, schema = np.random.default_rng(0), read_schema("churn")
    customer, day = rng.integers(120, size=900), rng.integers(200, size=900)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    orders = pd.DataFrame({"customer_id": [f"c{k}" for k in customer], "date": dates, "amount": 9})
    source = Source.at(tmp_path / "orders.csv", orders=OrderLog(horizon=30))
    monitor = Monitor(tmp_path)

    def export(last_day):
        orders[day <= last_day].to_csv(source.location, index=False)
        os.utime(source.location, (time.time(), time.time()))
        table = source.load()
        rows = to_rows(table, schema)
        match_source(monitor, source, table, schema, keys_for([]))
        return rows, origin_of(table).as_of

    first = export(100)
    members = {name: Member(schema, first[0], NO_NOISE) for name in "abc"}
    model = members["a"].adapt(recorded(members, model="linear")[0])
    monitor.see_model(1, model, first[0])
    monitor.record(1, model, first[0], as_of=first[1])
    for last_day in (110, 129):
        rows, as_of = export(last_day)
        monitor.record(1, model, rows, as_of=as_of)
    assert not monitor.outcomes.read()

    export(137)
    outcomes = monitor.outcomes.read()
    scored = sorted(set(customer[day <= 100]))
    came_back = set(customer[(day > 100) & (day <= 130)])
    truth = zip(
        keys_for([f"c{k}" for k in scored]), [k not in came_back for k in scored], strict=True
    )
    assert len(outcomes) == len(scored)
    assert dict(zip(outcomes.keys, outcomes.y, strict=True)) == dict(truth)

    # Neither the overlapping predictions nor an old export scored today count them again.
    monitor.record(1, model, first[0], as_of=first[1])
    export(199)
    assert len(monitor.outcomes.read()) == len(set(customer[day <= 129]))


def test_forgetting_erases_a_customer_from_the_disk(shop, tmp_path):
    settled, waiting = shop.predict_then_learn(shop.customers(30)), shop.customers(30, seed=2)
    shop.use(2, shop.model)
    shop.predict(waiting)
    gone = joined(settled.take([3]), waiting.take([4]))
    traces = [item.tobytes() for item in (*gone.keys.byteswap(), *gone.values[:, 0])]

    def on_disk():
        stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return [trace in stored for trace in traces]

    assert all(on_disk())
    shop.monitor.forget(gone.keys)
    assert not any(on_disk())
    assert (shop.matched(), health(shop.monitor).waiting) == (29, 29)


def test_a_full_log_keeps_each_customers_first_and_latest_prediction(shop, monkeypatch):
    monkeypatch.setattr(predictions, "MAX_BYTES", 100_000)
    new = shop.customers(200)
    for version in range(1, 21):
        shop.monitor.record(version, shop.model, blank(new))
        assert shop.monitor.predictions.index().size.sum() <= 100_000
    counts = np.bincount(shop.monitor.predictions.index().model_version)
    assert counts[1] == counts[20] == 200
    shop.predict(shop.customers(5000, seed=2))
    assert shop.monitor.predictions.index().size.sum() <= 100_000


def test_only_the_latest_outcomes_are_kept(shop, monkeypatch):
    monkeypatch.setattr(monitor_module, "MAX_OUTCOMES", 50)
    for seed in (1, 2, 3):
        last = shop.predict_then_learn(shop.customers(40, seed))
    assert shop.matched() == 50
    assert set(last.keys) < set(shop.monitor.outcomes.read().keys)


def test_the_log_gives_back_what_was_predicted(shop):
    new = shop.customers(9000)
    shop.predict(new)
    index = shop.monitor.predictions.index()
    scored = shop.monitor.predictions.fetch(index.take(np.argsort(index.keys)))
    new = new.take(np.argsort(new.keys))
    np.testing.assert_array_equal(scored.values, new.values)
    np.testing.assert_array_equal(scored.margins, shop.model.forecast(new).region.array)

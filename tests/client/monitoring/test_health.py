"""Figures against plain ones, and alerts that fire on a real change and not otherwise."""

import logging

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.drafting.schema_file import read_schema, template_text
from smallpool_client.monitoring import notify
from smallpool_client.monitoring.drift import drift
from smallpool_client.monitoring.health import Health, health
from smallpool_client.monitoring.measures import mean
from smallpool_client.monitoring.monitor import Monitor
from smallpool_client.orders.customers import customer_table
from smallpool_client.orders.settings import OrderLog
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.inference.auc import auc
from smallpool_shared.inference.shares import covers_too_few
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Column
from tests.support.members import NO_NOISE, TARGETS, recorded, rows_for, schema_for
from tests.support.monitored import Business
from tests.support.webhook import webhook

every_task = pytest.mark.parametrize("task", TARGETS)


def alerts(shop):
    return {alert.name for alert in health(shop.monitor).alerts}


def shifted(rows):
    return rows.model_copy(update={"values": np.add(rows.values, [0, 0, 2, 0])})


@every_task
def test_figures_equal_those_computed_plainly(tmp_path, task):
    shop = Business(tmp_path, task)
    new = shop.predict_then_learn(shop.customers(400))
    forecast, summary = shop.model.forecast(new), health(shop.monitor)
    if task == "regression":
        covered = (forecast.region.low <= new.y) & (new.y <= forecast.region.high)
        error = np.sqrt(np.mean((forecast.expected[:, 0] - new.y) ** 2))
        assert summary.recent.error.value == pytest.approx(error)
    else:
        covered = forecast.region.members[np.arange(400), new.y.astype(int)]
        chances = forecast.expected[:, 1] if task == "binary" else forecast.expected
        expected = roc_auc_score(new.y, chances, multi_class="ovr")
        assert summary.recent.auc.value == pytest.approx(expected)
    assert summary.recent.coverage.value == pytest.approx(covered.mean())
    assert [(found.model_version, found.outcomes) for found in summary.by_version] == [(1, 400)]
    assert not summary.alerts
    assert Health.model_validate_json(summary.model_dump_json()) == summary


def test_probabilities_imply_the_auc_that_their_outcomes_give():
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 3, 40_000).round(2)
    happened = rng.random(len(chance)) < chance
    assert auc(chance, chance) == pytest.approx(roc_auc_score(happened, chance), abs=0.01)


@every_task
def test_a_reversed_pattern_raises_alerts_but_not_from_a_handful(tmp_path, task):
    shop = Business(tmp_path, task)
    shop.predict_then_learn(shop.customers(15, slope=-1))
    assert not alerts(shop)
    assert "too few to judge" in " ".join(health(shop.monitor).lines())
    shop.predict_then_learn(shop.customers(80, seed=2, slope=-1))
    assert alerts(shop) >= {"coverage", "accuracy"}


def test_a_commoner_outcome_is_noticed_though_coverage_holds(tmp_path):
    shop = Business(tmp_path)
    new = shop.customers(900)
    shop.predict_then_learn(new.take((new.y == 1) | (np.arange(900) % 6 == 0)))
    assert alerts(shop) == {"rate"}


def test_low_coverage_must_be_both_large_and_beyond_chance():
    assert not covers_too_few(16, 20, 0.1, 2)
    assert not covers_too_few(8500, 10_000, 0.1, 2)
    assert covers_too_few(8499, 10_000, 0.1, 2)
    assert covers_too_few(12, 20, 0.1, 2)


def test_drift_names_the_column_in_plain_words():
    schema = schema_for()
    schema = schema.model_copy(
        update={"columns": (Column(name="day", type="date"), *schema.columns[1:])}
    )
    before, now = (rows_for(schema, 300, seed).values for seed in (1, 2))
    now[:, 0] += 100
    now[:, 1] *= 100
    now[:150, 2] = np.nan
    now[:, 3] = UNSEEN
    words = {item.column: item.words for item in drift(schema, before, now) if item.has_drifted}
    assert words.keys() == {"x1", "x2", "plan"}
    assert words["x2"] == (
        "'x2' is blank in 50% of the rows being scored, against 0% of the rows learned from."
    )
    assert "does not list in 100%" in words["plan"]


@pytest.mark.parametrize("as_of", [20_000, None], ids=["log", "table made from it"])
@pytest.mark.parametrize("prefix", ["", "k_"], ids=["as made", "renamed"])
def test_a_steady_order_log_drifts_only_when_its_amounts_change(tmp_path, as_of, prefix):
    rng, schema = np.random.default_rng(0), read_schema("churn")
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(240, size=2000), "D")
    log = pd.DataFrame({"customer": rng.integers(300, size=2000), "date": dates})
    amounts = rng.uniform(10, 50, 2000)
    usual, tripled = (
        to_rows(customer_table(log.assign(amount=k * amounts), OrderLog()), schema) for k in (1, 3)
    )
    renamed = (
        c.model_copy(update={"name": prefix + c.name, "aliases": ()}) for c in schema.columns
    )
    schema = schema.model_copy(update={"columns": tuple(renamed)})
    members = {name: Member(schema, usual, NO_NOISE) for name in "abc"}
    model = members["a"].adapt(recorded(members, model="linear")[0])
    with Monitor(tmp_path) as monitor:
        monitor.see_model(1, model, usual)
        for rows, expected in ((usual, []), (tripled, [prefix + "average_order"])):
            monitor.record(1, model, rows.take(np.isnan(rows.y)), as_of=as_of)
            assert [item.column for item in health(monitor).drift if item.has_drifted] == expected


def test_drafts_and_older_schemas_state_which_columns_age(tmp_path):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(240), "D")
    rng = np.random.default_rng(0)
    orders = {"customer": rng.integers(90, size=240), "amount": rng.normal(30, 20, 240)}
    table = customer_table(pd.DataFrame(orders).assign(date=dates), OrderLog())
    older = template_text("churn").replace("ages = true", "").replace("format = 2", "format = 1")
    (tmp_path / "schema.toml").write_text(older)
    assert read_schema(tmp_path / "schema.toml") == read_schema("churn")
    drafted = draft_schema(table, "churned").columns
    assert [c.name for c in drafted if c.type == "number" and not c.ages] == ["average_order"]


def test_small_samples_of_many_columns_show_no_drift():
    schema = schema_for(numbers=40)
    for seed in range(30):
        before, now = (rows_for(schema, count, [seed, count]).values for count in (60, 25))
        assert not any(item.has_drifted for item in drift(schema, before, now))


def test_scoring_the_same_customers_again_adds_no_evidence_of_drift(tmp_path):
    shop = Business(tmp_path)
    for _ in range(20):
        shop.predict(shifted(shop.customers(5)))
    assert not alerts(shop)


def test_an_alert_is_logged_and_sent_once_without_customer_data(tmp_path, monkeypatch):
    logged = []
    monkeypatch.setattr(notify, "log", lambda event, level=logging.INFO, **_: logged.append(event))
    shop = Business(tmp_path)
    new = shop.customers(100)
    with webhook([]) as (url, received):
        notify.set_webhook(shop.monitor, url)
        # A corrected file ends the alert, and its quick return is not news.
        for rows in (shifted(new), shifted(new), new, shifted(new)):
            shop.predict(rows)
            notify.announce(shop.monitor, "north")
    assert logged == ["alert", "alert ended", "alert"]
    (body,) = received
    assert body.pop("raised_at")
    assert body == {
        "text": "smallpool at north: The rows being scored differ from those learned from in "
        "'x2'. See `smallpool client status`.",
        "business": "north",
        "alert": "drift",
    }


def test_a_failing_webhook_is_reported_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "TIMEOUT_SECONDS", 0.5)
    shop = Business(tmp_path)
    shop.predict(shifted(shop.customers(100)))
    with webhook([500, None, 302]) as (url, received):
        notify.set_webhook(shop.monitor, url)
        for problem in ("status 500", "no answer", "status 302"):
            notify.announce(shop.monitor, "north")
            notify.announce(shop.monitor, "north")  # too soon to try again
            assert problem in notify.webhook_status(shop.monitor)["problem"]
            shop.monitor.facts.set(retry_at=0)
        monkeypatch.undo()
        notify.announce(shop.monitor, "north")
    assert len(received) == 4
    assert notify.webhook_status(shop.monitor) == {"host": "127.0.0.1", "problem": None}


@pytest.mark.parametrize(
    "url", ["", "hooks", "ftp://127.0.0.1/", "http://127.0.0.1:port/", "http://a:b@127.0.0.1/"]
)
def test_a_webhook_must_be_a_web_address(tmp_path, url):
    with pytest.raises(SmallpoolError, match="A webhook is"):
        notify.set_webhook(Business(tmp_path).monitor, url)


def test_a_webhooks_address_stays_out_of_the_log_and_of_errors(caplog):
    caplog.set_level(logging.INFO)
    with webhook([]) as (url, received):
        assert notify.post(url, "north", "drift", "Moved.", 0) is None
    assert len(received) == 1
    problem = notify.post(url, "north", "drift", "Moved.", 0)
    assert problem == "it could not be reached (Connection refused)"
    assert "secret" not in caplog.text


@pytest.mark.parametrize("count", [2, 3, 50])
def test_a_mean_has_students_interval(count):
    values = np.random.default_rng(0).normal(size=count)
    found = mean(values)
    assert (found.low, found.high) == pytest.approx(ttest_1samp(values, 0).confidence_interval())

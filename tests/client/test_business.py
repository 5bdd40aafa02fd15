"""A business's home, data and worker, with no coordinator."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from smallpool.synthetic import synthetic_customers
from smallpool_client.answering.rules import Limits
from smallpool_client.business.business import Business
from smallpool_client.business.data import data_from
from smallpool_client.business.promise import promise
from smallpool_client.business.status import business_status
from smallpool_client.daemon.tasks import Task
from smallpool_client.daemon.worker import Worker, WorkerFailed
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.home.database import FILE_NAME
from smallpool_client.home.home import Home
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.privacy.spending import Spending
from smallpool_shared.schema.schema import Column
from smallpool_shared.settings import Settings
from smallpool_shared.wire.service_pb2 import CoordinatorMessage, Presence, Terms
from tests.support.fixtures import restore_database
from tests.support.live import command
from tests.support.private import YEARLY

TABLE = synthetic_customers(1, 60).drop(columns="shop")


@pytest.fixture
def business(tmp_path):
    """Opened from a database of format 1."""
    restore_database("client_1.sql", tmp_path / FILE_NAME)
    with closing(Home(tmp_path)) as home:
        yield Business(home)


def use(business, table):
    table.to_csv(file := business.home.folder / "data.csv", index=False)
    os.utime(file, (0, 0))
    source = Source.at(file)
    business.use(source, source.load())
    return file


def test_a_database_of_format_1_opens(business):
    status = business_status(business)
    assert (status["name"], status["rows"], status["forgotten"]) == ("shop 01", 24, 1)
    assert status["ledger"]["latest"]["roster"] == ["shop 01", "shop 02", "shop 03"]


def test_a_shrunken_or_missing_file_is_held_back_until_it_is_accepted(business):
    file = use(business, TABLE.assign(customer_id=range(60)))
    for change in (file.unlink, lambda: TABLE[30:].to_csv(file, index=False)):
        change()
        business.refresh()
        assert len(business.data().rows) == 60 and business.home.problems()
    use(business, TABLE[30:])
    assert len(business.data().rows) == 30 and not business.home.problems()


@pytest.mark.parametrize("own", ["complaints", "Grumbles"])
def test_data_is_still_read_when_a_restored_network_has_lost_a_column(business, own):
    before, schema = business.home.terms(), business.schema()
    added = Column(name="complaints", type="number", low=0, high=9)
    grown = schema.model_copy(update={"columns": (*schema.columns, added)})
    business.home.accept(CoordinatorMessage(terms=Terms(schema=grown.to_bytes())))
    table = TABLE.assign(customer_id=range(60), **{own: 1})
    table[:50].to_csv(file := business.home.folder / "data.csv", index=False)
    source = Source.at(file, mapping={"complaints": own})
    business.use(source, source.load())

    business.home.accept(CoordinatorMessage(terms=before))
    table.to_csv(file, index=False)
    os.utime(file, (0, 0))
    business.refresh()
    assert business.home.problems() == [] and len(business.data().rows) == 60


@pytest.mark.parametrize(
    "change",
    [
        {"identifiers": ()},
        {"row_numbers": ("customer_id",)},
        {"identifiers": ("order_id", "customer_id")},
    ],
)
def test_a_new_schema_cannot_split_a_customer_into_many_unless_the_owner_agrees(business, change):
    def customers():
        member = business.as_stored()
        return round(member.private.customers(member.rows).shares.sum())

    use(business, table := TABLE.assign(customer_id=np.arange(60) // 10, order_id=range(60)))
    schema = business.schema().model_copy(update=change)
    business.home.accept(CoordinatorMessage(terms=Terms(schema=schema.to_bytes())))
    business.refresh()
    assert customers() == 6 and "would lose 'customer_id'" in business.home.problems()[0]
    use(business, table)
    assert customers() == 60


@pytest.mark.parametrize("private_by", ["network", "ceiling"])
def test_under_epsilon_presence_says_nothing_of_the_rows(business, private_by):
    home = business.home
    business.set_limits(Limits(epsilon=None))
    use(business, TABLE)
    business.catch_up()
    assert home.presence().new_rows
    if private_by == "ceiling":
        business.set_limits(Limits(epsilon=1))
    else:
        home.accept(CoordinatorMessage(terms=Terms(schema=home.terms().schema, private=True)))
    assert home.presence() == Presence(ready=True)


def test_the_owner_is_told_whether_noise_applies_now(business):
    def told(epsilon):
        settings = Settings(epsilon=epsilon).to_bytes()
        terms = Terms(schema=schema, settings=settings, private=bool(epsilon))
        business.home.accept(CoordinatorMessage(terms=terms))
        lines = promise(Settings(epsilon=epsilon), business.limits())
        return " ".join([*lines, business_status(business)["budget"]["text"]])

    schema = business.home.terms().schema
    business.set_limits(Limits(epsilon=None))
    with business.member() as member:
        member._state.put(Spending().plus("run", YEARLY, YEARLY.rho, 0))
        business._save(member)
    on, off = told(2), told(None)
    assert "sums with noise" in on and "operator can lessen" in on and "Privacy budget" in on
    assert "without noise" in off and "sums with noise" not in off and "Privacy budget" not in off


def test_a_window_keeps_recent_rows(monkeypatch):
    days = pd.Timestamp.now("UTC").tz_localize(None) - pd.to_timedelta(np.arange(60), unit="D")
    table = TABLE.assign(seen=days.strftime("%Y-%m-%d"))
    schema = draft_schema(table, "churned")
    whole = data_from(table, schema, {})
    assert len(whole.to_learn_from(schema, Terms())) == 60
    recent = whole.to_learn_from(schema, Terms(window_days=10, window_column="seen"))
    assert np.array_equal(recent.keys, whole.rows.keys[:10])

    earlier = data_from(table[:45], schema, {})
    then = time.time() + 20 * 86400
    monkeypatch.setattr(time, "time", lambda: then)
    later = data_from(table, schema, {}).following(earlier)
    recent = later.to_learn_from(schema, Terms(window_days=10))
    assert np.array_equal(recent.keys, whole.rows.keys[45:])


def test_the_worker_survives_errors_has_a_time_limit_and_ends_when_idle(business, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)

    async def scenario():
        worker = Worker(business.home.folder, idle_seconds=0.5)

        def call(name, payload=b"", seconds=120):
            return worker.call(Task(f"tests.support.worker_tasks:{name}", seconds), payload)

        assert await call("echo", bytes(3_000_000)) == b"shop 01" + bytes(3_000_000)
        first = worker.pid
        with pytest.raises(SmallpoolError, match=r"^Plain words\.$"):
            await call("object_to")
        with pytest.raises(WorkerFailed, match="fault of its own"):
            await call("absent")
        assert worker.pid == first
        with pytest.raises(WorkerFailed, match="more than"):
            await call("hang", seconds=0.1)
        assert not psutil.pid_exists(first)
        assert await call("echo") == b"shop 01"
        second = worker.pid
        while psutil.pid_exists(second):
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(scenario(), 200))


def test_the_owner_can_switch_to_a_database_and_change_the_rules(business):
    folder = business.home.folder
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        own = TABLE.rename(columns={"tenure": "months"}).assign(customer_id=range(60))
        own.to_sql("customers", connection, index=False)
        query = ("--query", "SELECT * FROM customers", "--map", "tenure=months")
        command("client", "use", f"sqlite:///{folder / 'shop.db'}", *query, "--home", folder)
        assert len(business.data().rows) == 60 and "tenure" in business.data().columns
        connection.execute("DELETE FROM customers WHERE customer_id < 5")
        connection.commit()
    business.refresh()
    assert len(business.data().rows) == 55

    command("client", "configure", "--epsilon", 2, "--min-members", 5, "--home", folder)
    assert business.limits() == Limits(epsilon=2, min_members=5) and business.home.is_private()
    command("client", "configure", "--no-epsilon", "--home", folder)
    assert (
        business.limits() == Limits(min_members=5, epsilon=None) and not business.home.is_private()
    )
    with pytest.raises(SmallpoolError, match="min_members"):
        command("client", "configure", "--min-members", 2, "--home", folder)

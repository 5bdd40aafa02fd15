"""A monitoring database of format 1 opens whole."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from smallpool_client.monitoring.database import FILE_NAME
from smallpool_client.monitoring.logbook import InUse, Logbook
from smallpool_client.monitoring.monitor import Monitor
from smallpool_client.monitoring.tables import Known, Outcomes, Scored
from smallpool_shared.host.database import StorageError
from smallpool_shared.schema.rows import Rows
from smallpool_shared.wire import record_pb2
from tests.support.fixtures import restore_database


@pytest.fixture
def old(tmp_path):
    restore_database("monitoring_1.sql", tmp_path / FILE_NAME)
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as connection:
        yield connection


def arrays(table, blob):
    message = record_pb2.Record.FromString(blob)
    message.kind = table.kind
    return vars(table.from_message(message))


def test_every_stored_value_becomes_a_row(old, tmp_path):
    facts = dict(old.execute("SELECT * FROM facts"))
    ((at, body),) = old.execute("SELECT at, body FROM predictions")
    with Logbook(tmp_path) as book:
        index = book.predictions.index()
        np.testing.assert_equal(vars(book.predictions.fetch(index)), arrays(Scored, body))
        np.testing.assert_equal(vars(book.known.read()), arrays(Known, facts["known outcomes"]))
        outcomes = book.outcomes.read()
        np.testing.assert_equal(vars(outcomes), arrays(Outcomes, facts["later outcomes"]))
        assert book.facts.get("log_bytes") == index.size.sum() > 0
        assert not book.facts.several("known outcomes", "later outcomes")
    about = zip(index.at, index.model_version, index.as_of, index.width, index.is_open, strict=True)
    assert set(about) == {(at, 1, -1, 4, 1)}
    assert old.execute("SELECT count(*), sum(covered) FROM outcomes").fetchall() == [(30, 28)]


def test_a_prediction_from_before_the_upgrade_is_settled_after_it(old, tmp_path):
    with Monitor(tmp_path) as monitor:
        waiting = monitor.predictions.fetch(monitor.predictions.index())
        rows = Rows(values=waiting.values, y=np.ones(5), keys=waiting.keys)
        monitor.see_data(rows, known_at=monitor.predictions.index().at.max() + 1)
        assert set(monitor.outcomes.read().keys[30:]) == set(waiting.keys)
        assert monitor.get(InUse).number == 1
    assert old.execute("SELECT count(*) FROM calls").fetchall() == [(0,)]


def test_a_damaged_file_is_left_as_it_was(old, tmp_path):
    old.execute("UPDATE predictions SET body = substr(body, 1, 100)")
    before = list(old.iterdump())
    with pytest.raises(StorageError, match="is damaged"):
        Logbook(tmp_path)
    assert list(old.iterdump()) == before


def test_the_daemon_migrates_without_numpy(old, tmp_path):
    code = (
        "import pathlib, sys; from smallpool_client.monitoring.database import FORMAT;"
        "from smallpool_shared.host.database import Database;"
        "Database(pathlib.Path(sys.argv[1]), FORMAT); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / FILE_NAME], check=True)
    assert old.execute("SELECT count(*) FROM predictions").fetchall() == [(5,)]

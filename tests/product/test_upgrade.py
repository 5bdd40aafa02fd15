"""Homes of format 1, from when no noise was the default, and what their owners are told."""

import json
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from smallpool.cli import privacy_options
from smallpool.cli.main import app
from smallpool_client.answering.rules import Limits
from smallpool_client.business.business import Business
from smallpool_client.business.promise import model_privacy
from smallpool_client.home.home import Home
from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import version_privacy
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.settings import Settings
from smallpool_shared.wire import record_pb2
from smallpool_shared.wire.service_pb2 import Presence, Terms
from tests.support.fixtures import restore_database
from tests.support.live import command
from tests.support.members import network, recorded, schema_for


def restored(folder, side, change=lambda connection: None):
    restore_database(f"{side}_1.sql", folder / f"{side}.db")
    with closing(sqlite3.connect(folder / f"{side}.db")) as connection, connection:
        change(connection)
    return lambda *words: command(side, *words, "--home", folder)


def test_a_network_with_no_epsilon_becomes_private_and_its_model_is_not_called_so(tmp_path):
    coordinator = restored(tmp_path, "coordinator")
    status, text = json.loads(coordinator("status", "--json")), coordinator("status")
    assert (status["budget"]["epsilon"], status["budget"]["is_yearly"]) == (8, True)
    assert status["budget"]["spent_to_date"] == 0 and status["versions"][0]["guarantee"] is None
    assert "this network trains with noise" in text and "Trained without noise" in text
    assert "also trained without noise" in status["budget"]["text"]
    assert "Trained without noise" in coordinator("rollback", 1)
    assert "only if it too gives --no-epsilon" in coordinator("configure", "--no-epsilon")
    assert "upgraded" not in coordinator("status")


def test_a_network_with_an_epsilon_keeps_its_promise_and_its_spending(tmp_path):
    model = recorded(network(schema_for()), epsilon=2.0)[0]

    def with_epsilon(connection):
        (stored,) = connection.execute("SELECT value FROM facts WHERE name = 'config'").fetchone()
        config = record_pb2.Record.FromString(stored)
        config.body.fields["settings"].fields.fields["epsilon"].number = 2
        connection.execute("REPLACE INTO facts VALUES ('config', ?)", [config.SerializeToString()])
        connection.execute("UPDATE versions SET model = ?", [model.to_bytes()])

    status = json.loads(restored(tmp_path, "coordinator", with_epsilon)("status", "--json"))
    assert status["versions"][0]["guarantee"] == {"epsilon": 2, "is_yearly": False}
    assert (status["budget"]["epsilon"], status["budget"]["is_yearly"]) == (2, False)
    assert status["budget"]["spent_to_date"] == pytest.approx(2, rel=1e-3)
    assert not status["notices"]
    assert "without noise" not in status["budget"]["text"]
    assert "kept it for each row" in status["versions"][0]["privacy"]
    assert "kept it for each row" in command("coordinator", "rollback", 1, "--home", tmp_path)
    with closing(Network(tmp_path)) as opened:
        assert "each row" not in version_privacy(opened, Settings().guarantee)
        assert opened.config().terms().private


def test_a_member_with_no_ceiling_becomes_private_and_is_told(tmp_path):
    client = restored(tmp_path, "client")
    assert "this business answers only with noise" in client("status")
    with closing(Home(tmp_path)) as home:
        assert Business(home).limits() == Limits()
        assert "each row" not in model_privacy(home, Settings(epsilon=6.0).guarantee)
        assert home.presence() == Presence(ready=True)
    said = client("configure", "--min-members", 4)
    assert "get its model but add nothing" in said and "configure --no-epsilon" in said


def test_a_member_with_no_ceiling_takes_on_its_networks_lifetime_epsilon(tmp_path):
    def with_epsilon(connection):
        (stored,) = connection.execute("SELECT value FROM facts WHERE name = 'terms'").fetchone()
        terms = Terms.FromString(stored)
        terms.private, terms.settings = True, Settings(epsilon=6.0).to_bytes()
        connection.execute("REPLACE INTO facts VALUES ('terms', ?)", [terms.SerializeToString()])

    status = json.loads(restored(tmp_path, "client", with_epsilon)("status", "--json"))
    assert status["limits"] == Limits(epsilon=6).model_dump()
    assert not status["notices"]
    with closing(Home(tmp_path)) as home:
        assert "kept for each row" in model_privacy(home, Settings(epsilon=6.0).guarantee)
        assert "each row" not in model_privacy(home, Settings().guarantee)
    command("client", "configure", "--no-epsilon", "--home", tmp_path)
    assert "agreed to answers without noise" in command("client", "status", "--home", tmp_path)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_consent_is_asked_for_on_a_terminal_after_the_statement(tmp_path, monkeypatch, answer):
    client = restored(tmp_path, "client")
    terminal = type("Sys", (), {"stdin": type("Terminal", (), {"isatty": lambda self: True})()})
    monkeypatch.setattr(privacy_options, "sys", terminal)
    words = ["client", "configure", "--no-epsilon", "--home", str(tmp_path)]
    said = CliRunner().invoke(app, words, input=f"{answer}\n").stdout
    assert said.index("could read single customers") < said.index("Answer without noise?")
    status = json.loads(client("status", "--json"))
    assert status["limits"]["epsilon"] == {"y": None, "n": "auto"}[answer]
    assert len(status["notices"]) == {"y": 0, "n": 1}[answer]


@pytest.mark.parametrize("side", ["client", "coordinator"])
@pytest.mark.parametrize("option", ["--epsilon", "--yearly-epsilon"])
def test_an_epsilon_of_zero_is_refused(tmp_path, side, option):
    with pytest.raises(SmallpoolError, match="use --no-epsilon"):
        restored(tmp_path, side)("configure", option, 0)

"""The operator's actions and the retraining triggers, with no server running."""

import sys
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

from smallpool.simulation.job import Job
from smallpool.simulation.transports import memory
from smallpool_server.operator import training
from smallpool_server.operator.backup import back_up, restore
from smallpool_server.operator.network import Network
from smallpool_server.service.triggers import reason_to_retrain
from smallpool_server.store.database import FILE_NAME
from smallpool_server.store.members import Sighting
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.settings import Settings
from smallpool_shared.trust.invites import Invite
from tests.support.fixtures import restore_database
from tests.support.live import command, process_command
from tests.support.members import rows_for, schema_for
from tests.support.private import YEARLY

SCHEMA = schema_for()
NAMES = ("a", "b", "c")
DAY = 86400


@cache
def model():
    rows = {name: rows_for(SCHEMA, 40, k) for k, name in enumerate(NAMES)}
    return memory.run(Job(SCHEMA, Settings(model="linear", epsilon=None), None, rows)).model


def admit(network, name):
    network.members.add_invite(f"ticket {name}", name, time.time() + DAY)
    network.members.admit(f"ticket {name}", f"key {name}")


def see(network, names=NAMES, with_new_rows=()):
    network.members.record_online(
        {name: Sighting(1, True, name in with_new_rows) for name in names}
    )


@pytest.fixture
def network(tmp_path):
    """Three members, online, and one published model."""
    created = Network.create(tmp_path / "home", SCHEMA, "127.0.0.1:7443", None, {"epsilon": None})
    with closing(created) as network:
        for name in NAMES:
            admit(network, name)
        network.runs.end(network.runs.request("test"), version=network.versions.publish(model()))
        network.members.mark_asked(NAMES)
        see(network)
        yield network


@pytest.fixture
def reason_after(network, monkeypatch):
    def reason(days):
        then = time.time() + days * DAY
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            return reason_to_retrain(network, network.config())

    return reason


def test_retraining_follows_the_schedule_if_enough_members_are_online(network, reason_after):
    assert [reason_after(29), reason_after(31)] == [None, "it was due"]
    see(network, NAMES[:2])
    assert reason_after(31) is None
    see(network)
    network.configure({"retrain": False})
    assert reason_after(31) is None


def test_a_new_member_retrains_once_it_is_online_and_the_pause_is_over(network, reason_after):
    admit(network, "d")
    assert reason_after(1) is None
    see(network, (*NAMES, "d"))
    assert [reason_after(0.01), reason_after(1)] == [None, "a member joined"]


def test_new_rows_retrain_but_not_under_epsilon(network, reason_after):
    see(network, with_new_rows=["b"])
    assert reason_after(1) == "a member has new rows"
    network.configure({"epsilon": 1.0})
    assert reason_after(1) is None


def test_failures_lengthen_the_pause(network, reason_after):
    admit(network, "d")
    see(network, (*NAMES, "d"))
    for _ in range(3):
        network.runs.end(network.runs.request("test"), error="It failed.")
    assert [reason_after(7 / 24), reason_after(9 / 24)] == [None, "a member joined"]
    network.configure({"epsilon": 1.0})
    assert reason_after(20) is None


def test_versions_are_numbered_and_can_be_rolled_back(network):
    with pytest.raises(SmallpoolError, match="no earlier"):
        network.versions.roll_back()
    assert [network.versions.publish(model()) for _ in range(2)] == [2, 3]
    assert [network.versions.roll_back(), network.versions.roll_back()] == [2, 1]
    with pytest.raises(SmallpoolError, match="no model version 9"):
        network.versions.roll_back(9)
    assert network.versions.publish(model()) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": 2.0}, "alpha"),
        ({"quorum": 2}, "at least 3"),
        ({"wait": float("nan")}, "wait"),
        ({"window_column": "plan"}, "no date column"),
    ],
)
def test_a_bad_option_is_named_and_changes_nothing(network, options, cause):
    before = network.config()
    with pytest.raises(SmallpoolError, match=cause):
        network.configure(options)
    assert network.config() == before


def test_mistakes_are_explained(network, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_STARTUP_SECONDS", 0)
    mistakes = {
        "already holds a network": lambda: Network.create(network.home, SCHEMA, "host:1"),
        "holds no network": lambda: Network(tmp_path),
        "already a member": lambda: network.invite("a"),
        "'a' is already": lambda: network.invite("A"),
        "changes the horizon": lambda: network.configure(
            schema=SCHEMA.model_copy(update={"horizon": 30})
        ),
        "printable": lambda: network.invite("a\x1b[2J"),
        "No member or invite": lambda: network.revoke("z"),
        "not running": lambda: training.request_training(network),
        "changes the target": lambda: network.configure(schema=schema_for("regression")),
        "own database": lambda: back_up(network, network.home / FILE_NAME),
        "Cannot write": lambda: back_up(network, tmp_path / "absent" / "backup"),
        "Cannot restore": lambda: restore(network.home, tmp_path / "absent"),
        "not a whole backup": lambda: restore(network.home, Path(__file__)),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(SmallpoolError, match=cause):
            mistake()
    assert Network(network.home).versions.current == 1


@pytest.mark.skipif(sys.platform == "win32", reason="arguments are never bytes there")
def test_an_argument_that_is_not_text_is_explained(network):
    done = process_command("coordinator", "revoke", "\udcff", "--home", network.home)
    assert done.returncode == 2 and "not valid text" in done.stderr


def test_a_restore_does_not_let_a_revoked_member_back_in(network, tmp_path):
    network.runs.request("under way")
    back_up(network, tmp_path / "backup")
    network.revoke("b")
    network.close()
    aside = restore(network.home, tmp_path / "backup")
    restored = Network(network.home)
    assert set(restored.members.active_keys()) == {"a", "c"} and (aside / FILE_NAME).exists()
    assert restored.versions.model(1).rows == 120 and restored.runs.unfinished() is None


def test_spending_outlives_the_list_of_runs_and_a_restore(network, tmp_path):
    network.configure({"epsilon": "auto"})
    back_up(network, tmp_path / "backup")
    for name in "abc":
        for spent in (0.5, 0.5, 1.0):
            network.spending.note(name, YEARLY, spent * YEARLY.rho)
    network.database.run("DELETE FROM runs")
    network.close()
    restore(network.home, tmp_path / "backup")
    with closing(Network(network.home)) as restored:
        assert restored.spending.read().to_date() == pytest.approx(3 * YEARLY.rho)
        with pytest.raises(SmallpoolError, match=r"is possible from 20\d\d-"):
            training.request_training(restored)


def test_a_database_of_format_1_opens(tmp_path):
    restore_database("coordinator_1.sql", tmp_path / FILE_NAME)
    network = Network(tmp_path)
    assert list(network.members.active_keys()) == ["shop 01", "shop 02", "shop 03"]
    assert network.config().layout.target.name == "churned"
    assert network.runs.latest(1)[0].version == network.versions.all()[0].number == 1
    assert Invite.from_code(network.invite("new")).ticket.authority == network.authority.certificate


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), "8 for each customer in any 365 days. It pays for three trainings a year"),
        (("--epsilon", 2), "2 for each customer over their whole life. It pays for one training"),
        (("--no-epsilon",), "can show you single customers"),
    ],
)
def test_a_new_network_states_its_privacy(tmp_path, options, expected):
    start = ("--schema", "churn", "--address", "127.0.0.1:7443", "--home", tmp_path)
    assert expected in command("coordinator", "init", *start, *options)

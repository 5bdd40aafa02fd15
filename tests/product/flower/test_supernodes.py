"""Real Flower processes. A round takes seconds there, so only one test trains."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress

import pandas as pd
import psutil
import pytest

from smallpool import SmallMLModel, SmallpoolError
from smallpool.flower import federation
from smallpool.simulation.transports import flower_node
from smallpool.synthetic import synthetic_customers
from smallpool_server.operator.network import Network
from smallpool_shared.errors import MissingExtra
from tests.support.enrol import enrol
from tests.support.members import NO_NOISE, rows_for, schema_for

pytestmark = pytest.mark.skipif(not federation.find_spec("flwr"), reason="needs the flower extra")


def fit(table, transport, **options):
    model = SmallMLModel(model="linear", transport=transport, **options)
    return model.fit(table, "churned", "shop")


def assert_ended(processes):
    give_up = time.monotonic() + 10
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < give_up, f"{process} is still running"
                time.sleep(0.05)


def test_three_supernodes_predict_as_memory_does_and_leave_nothing(tmp_path, monkeypatch):
    home, scratch = tmp_path / "home", tmp_path / "it's scratch"
    home.mkdir()
    scratch.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("FLWR_HOME", str(home / "their flower"))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    table, new = synthetic_customers(3, 60), synthetic_customers(3, 20, seed=1)
    earlier, started, hosts, commands = set(psutil.Process().children(True)), set(), set(), set()

    def watch(*_):
        for process in set(psutil.Process().children(recursive=True)) - earlier:
            with suppress(psutil.NoSuchProcess):
                started.add(process)
                commands.add(process.name())
                for socket in process.net_connections():
                    hosts.update(end.ip for end in (socket.laddr, socket.raddr) if end)

    on_flower = fit(table, "flower", progress=watch)

    assert on_flower.pooled.members == 3
    expected = fit(table, "memory").predict(new)
    pd.testing.assert_frame_equal(on_flower.predict(new), expected, check_exact=True)
    assert any(command.startswith("flower-supernod") for command in commands)
    assert hosts == {"127.0.0.1"}
    assert_ended(started)
    assert not [*home.iterdir(), *scratch.iterdir()]


def test_the_deployed_apps_train_from_a_members_home(tmp_path):
    """A simulation's nodes have no home, so it does not show this. No noise, for few rounds."""
    schema, options = schema_for(), {"model": "linear", "epsilon": None, "deadline": 900.0}
    with closing(Network.create(tmp_path / "net", schema, "127.0.0.1:1", None, options)) as network:
        homes = [tmp_path / name for name in "abc"]
        for seed, home in enumerate(homes):
            enrol(network, home.name, home, rows_for(schema, 60, seed), NO_NOISE)
        with federation.local_federation(tmp_path / "flower", homes) as flower:
            log = flower.run({"home": str(network.home)})
    assert "Published model version 1, from 3 members." in log


def test_the_app_with_seeded_noise_cannot_use_a_members_home(tmp_path):
    schema, home = schema_for(), tmp_path / "a"
    with closing(Network.create(tmp_path / "net", schema, "127.0.0.1:1")) as network:
        enrol(network, "a", home, rows_for(schema, 60, 0), NO_NOISE)
    for handle in (flower_node.greet, flower_node.read):
        with pytest.raises(SmallpoolError, match="holds no simulated business"):
            handle(home, b"")


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_flower_ends_with_the_process_that_started_it(tmp_path, stop):
    script = (
        "import pathlib, signal, sys, time\n"
        "from smallpool.flower.federation import local_federation\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with local_federation(pathlib.Path(sys.argv[1]), []):\n"
        "    time.sleep(100)\n"
    )
    with psutil.Popen([sys.executable, "-c", script, tmp_path], stderr=subprocess.DEVNULL) as owner:
        while len(started := owner.children(recursive=True)) < 2:
            assert owner.poll() is None
            time.sleep(0.05)
        owner.send_signal(getattr(signal, stop))
    assert_ended(started)


def test_a_superlink_that_cannot_start_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(federation.sysconfig, "get_path", lambda _: str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(SmallpoolError, match=r"SuperLink stopped.*flower-superlink"),
        federation.local_federation(tmp_path, []),
    ):
        pass


def test_without_flwr_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "flwr", None)
    with pytest.raises(MissingExtra, match=r"\.\[flower\]"):
        fit(synthetic_customers(3, 40), "flower")


@pytest.mark.parametrize(("businesses", "message"), [(2, "at least 3"), (31, "at most 30")])
def test_a_network_of_the_wrong_size_starts_no_process(businesses, message, monkeypatch):
    monkeypatch.delattr(federation.Federation, "start")
    with pytest.raises(SmallpoolError, match=message):
        fit(synthetic_customers(businesses, 30), "flower")

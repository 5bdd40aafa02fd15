"""One network of real processes, through its life. Shops 01 to 03 run; the others join late."""

import json
import os
import subprocess
import sys
import urllib.request

import numpy as np
import pandas as pd
import psutil
import pytest

from smallpool.synthetic import synthetic_customers
from smallpool_client.files.conforming.keys import keys_for
from smallpool_client.files.drafting.schema_file import write_schema
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Column
from tests.support.live import COORDINATOR, LiveNetwork, free_port, process_command, until

FIRST, SECOND, THIRD, MISTAKEN, PRIVATE = (f"shop 0{k}" for k in range(1, 6))
METRICS = f"127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    options = ("--model", "linear", "--no-retrain", "--wait", 1, "--no-epsilon")
    with LiveNetwork(tmp_path_factory.mktemp("live"), *options, shops=5) as live:
        live.serve("--metrics", METRICS)
        with pytest.raises(SmallpoolError, match="at least 3 members, and 0 joined"):
            live.coordinator("train")
        live.launch([FIRST, SECOND, THIRD])
        with pytest.raises(SmallpoolError, match="no model yet"):
            predict(live, FIRST)
        assert "Published model version 1: 3 businesses, 180 rows" in live.coordinator("train")
        yield live


def predict(live, name, file=None):
    said = live.client(name, "predict", file or live.data(name), "--out", live.folder / "out.csv")
    return pd.read_csv(live.folder / "out.csv"), said


def test_a_member_predicts_for_new_customers(live):
    new = synthetic_customers(1, 400, seed=5)
    new.drop(columns=["shop", "churned"]).to_csv(file := live.folder / "new.csv", index=False)
    out = live.folder / "scored.csv"
    done = process_command("client", "predict", file, "--out", out, "--home", live.home(FIRST))
    assert (done.returncode, done.stderr) == (0, "")
    scored, left = pd.read_csv(out), new["churned"] == "yes"
    assert list(scored["customer_id"]) == list(new["customer_id"])
    assert scored["probability"][left].mean() > scored["probability"][~left].mean() + 0.1

    new.drop(columns=["tenure"]).to_csv(file, index=False)
    with pytest.raises(SmallpoolError, match="lack 'tenure'"):
        predict(live, FIRST, file)
    with pytest.raises(SmallpoolError, match="input file"):
        live.client(FIRST, "predict", file, "--out", live.data(FIRST))


def test_status_ledger_metrics_and_logs(live):
    status, entries = live.status(FIRST), json.loads(live.client(FIRST, "ledger", "--json"))
    assert status["connected"] and status["model_ready"] and status["rows"] == 60
    assert status["ledger"]["bytes"] == sum(entry["bytes"] for entry in entries) > 0
    assert entries[0]["roster"] == [FIRST, SECOND, THIRD] and entries[0]["purpose"]
    assert f"{FIRST}, {SECOND}, {THIRD}" in live.client(FIRST, "status")
    assert f"{FIRST}, {SECOND}, {THIRD}" in live.client(FIRST, "ledger")
    assert "3 online" in live.coordinator("status") and live.coordinator("health")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert "smallpool_members_online 3.0" in direct.open(f"http://{METRICS}").read().decode()
    for name in (COORDINATOR, FIRST):
        assert all(json.loads(line)["event"] for line in live.log(name).splitlines())
        files = [live.home(name), *live.home(name).iterdir()]
        assert os.name == "nt" or not any(file.stat().st_mode & 0o077 for file in files)


def test_the_daemon_is_light_and_alone(live):
    again = process_command("client", "run", "--home", live.home(FIRST))
    assert again.returncode == 2 and "already running" in again.stderr
    probe = "import sys, smallpool.cli.main, smallpool_client.daemon.daemon; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"numpy", "pandas", "scipy", "torch"} & set(loaded)


def test_a_failed_join_keeps_the_invite_and_a_latecomer_predicts_at_once(live):
    code, own = live.coordinator("invite", MISTAKEN).strip(), live.tables[MISTAKEN]
    file = live.folder / "other.csv"
    bad = {
        "no column for the outcome": own.rename(columns={"churned": "Weg"}),
        "another unit": own.assign(tenure=own["tenure"] * 3000),
    }
    for cause, table in bad.items():
        table.to_csv(file, index=False)
        with pytest.raises(SmallpoolError, match=cause):
            live.client(MISTAKEN, "join", code, "--data", file)
    with pytest.raises(SmallpoolError, match="home of 'shop 01'"):
        live.client(FIRST, "join", code, "--data", file)
    own.rename(columns={"churned": "Weg", "tenure": "Monate"}).to_csv(file, index=False)
    names = ("--map", "churned=Weg", "--map", "tenure=Monate")
    assert "Never leaves" in live.client(MISTAKEN, "join", code, "--data", file, *names)
    assert predict(live, MISTAKEN, file)[0]["reasons"].str.contains("Monate").any()
    assert "Monate (as tenure)" in live.client(MISTAKEN, "check")
    live.client(MISTAKEN, "leave")
    assert MISTAKEN not in live.network.members.active_keys()
    assert len(predict(live, MISTAKEN, file)[0]) == 60


def test_forgetting_erases_a_customer_and_keeps_them_out(live):
    own, home = live.tables[SECOND].copy(), live.home(SECOND)
    who, trace = own["customer_id"].iloc[7], own["monetary"].iloc[7].tobytes()

    def stored():
        return b"".join(file.read_bytes() for file in home.iterdir())

    predict(live, SECOND)
    assert trace in stored()
    assert f"Forgot '{who}'" in live.client(SECOND, "forget", who, "nobody")
    assert trace not in stored()
    own.iloc[::-1].to_csv(live.data(SECOND), index=False)
    assert len(predict(live, SECOND)[0]) == 60
    live.coordinator("train")
    assert live.status(SECOND)["rows"] == 59 and trace not in stored()
    assert keys_for([who]).tobytes() not in live.fact(SECOND, "data")


@pytest.mark.parametrize("damage", ["cut short", "bad cell"])
def test_a_broken_file_is_ignored_and_reported(live, damage):
    whole = live.data(THIRD).read_text()
    lines = whole.splitlines(keepends=True)
    broken = "".join(lines[:20]) if damage == "cut short" else whole.replace(",no\n", ",Ms Q\n", 1)
    live.data(THIRD).write_text(broken)
    until(lambda: live.fact(THIRD, "data_problem"))
    assert live.status(THIRD)["rows"] == 60 and "Ms Q" not in live.log(THIRD)
    assert "last good data" in predict(live, THIRD, live.data(FIRST))[1]
    live.data(THIRD).write_text(whole)
    until(lambda: not live.fact(THIRD, "data_problem"))


def test_rollback_reaches_members(live):
    before, version = predict(live, FIRST)[0], live.network.versions.current
    live.coordinator("configure", "--alpha", 0.4)
    live.coordinator("train")
    assert not predict(live, FIRST)[0]["conformal_set"].equals(before["conformal_set"])
    live.coordinator("rollback")
    until(lambda: live.fact(FIRST, "model_version") == version)
    pd.testing.assert_frame_equal(predict(live, FIRST)[0], before)


def test_a_schema_gains_a_column(live):
    visits = Column(name="visits", type="number", low=0, high=10)
    grown = live.schema.model_copy(update={"columns": (visits, *live.schema.columns)})
    write_schema(grown, live.folder / "grown.toml")
    own = live.tables[FIRST]
    own.assign(visits=np.arange(len(own)) % 7).to_csv(live.data(FIRST), index=False)
    live.coordinator("configure", "--schema", live.folder / "grown.toml", "--prior", "churn")
    assert len(predict(live, FIRST)[0]) == 60
    assert "3 businesses" in live.coordinator("train")
    model = live.network.versions.model(live.network.versions.current)
    assert model.layout.columns[0].name == "visits" and model.prior_use
    assert len(predict(live, FIRST)[0]) == len(predict(live, THIRD)[0]) == 60
    with pytest.raises(SmallpoolError, match="removes the column 'visits'"):
        live.coordinator("configure", "--schema", live.folder / "schema.toml")


def test_a_member_with_a_ceiling_refuses_and_the_operator_sees_why(live):
    live.launch([PRIVATE], "--epsilon", 2)
    assert "Left out: shop 05, because" in live.coordinator("train")
    assert "epsilon" in live.status()["runs"][0]["left_out"][PRIVATE]
    status = live.status(PRIVATE)
    assert status["ledger"]["answers"] == 0 and status["budget"]["spent"] == 0
    assert not any(m["new_rows"] for m in live.status()["members"] if m["name"] == PRIVATE)
    live.coordinator("revoke", PRIVATE)
    until(lambda: "revoked" in live.fact(PRIVATE, "connection"))
    assert live.stop(PRIVATE) == 0


def test_new_rows_retrain_the_network_unasked(live):
    live.coordinator("configure", "--retrain", "--pause-hours", 0)
    version = live.network.versions.current
    fresh = synthetic_customers(1, 25, seed=9).drop(columns="shop")
    fresh["customer_id"] += "-new"
    fresh.to_csv(live.data(THIRD), mode="a", header=False, index=False)
    until(lambda: live.network.versions.current > version)
    live.coordinator("configure", "--no-retrain")
    assert live.status()["runs"][0]["cause"] == "a member has new rows"
    newest, former = live.network.versions.all()[:2]
    assert newest.rows == former.rows + 25


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_stops_the_coordinator_plainly_and_the_run_goes_on_later(live):
    version, server = live.network.versions.current, live.processes[COORDINATOR]
    live.coordinator("configure", "--wait", 60)
    written = (live.home(COORDINATOR) / "coordinator.db-wal").stat
    live.network.database.scrub()
    server.rlimit(psutil.RLIMIT_FSIZE, (written().st_size + 100_000,) * 2)
    number = live.network.runs.request("a test")
    assert server.wait(120) == 2 and "disk is full" in live.log(COORDINATOR).splitlines()[-1]
    assert live.network.versions.current == version
    live.serve()
    assert until(lambda: live.network.runs.get(number).version) == version + 1


def test_a_restored_coordinator_carries_on(live):
    backup = live.folder / "backup.db"
    live.coordinator("backup", backup)
    with pytest.raises(SmallpoolError, match="already running"):
        live.coordinator("restore", backup)
    assert live.stop(COORDINATOR) == 0
    assert len(predict(live, FIRST)[0]) == 60
    live.network.close()
    (live.home(COORDINATOR) / "coordinator.db").write_bytes(b"not a database" * 500)
    refused = process_command("coordinator", "serve", "--home", live.home(COORDINATOR))
    assert refused.returncode == 2 and "damaged" in refused.stderr
    live.coordinator("restore", backup)
    live.network = type(live.network)(live.home(COORDINATOR))
    live.coordinator("configure", "--wait", 60)
    live.serve()
    assert "3 businesses" in live.coordinator("train")
    assert all("Traceback" not in live.log(name) for name in live.processes)

"""Monitoring in a live network: a coordinator and three daemons, each a process of its own."""

import asyncio
import json

import pandas as pd
import pytest

from smallpool_client.files.conforming.conform import keys_for
from smallpool_server.monitoring.program import Finding
from smallpool_server.operator.findings import Findings, coverage_is_low
from smallpool_server.rounds.hub import Hub
from smallpool_server.service import checker
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.queries.outcomes import OutcomeTotals
from tests.support.live import COORDINATOR, LiveNetwork, until
from tests.support.members import network, recorded, schema_for
from tests.support.webhook import webhook


def flipped(rows):
    return rows.assign(churned=rows["churned"].map({"yes": "no", "no": "yes"}))


def test_outcomes_raise_alerts_at_home_and_retrain_the_network(tmp_path):
    with (
        LiveNetwork(tmp_path, "--model", "linear", "--no-epsilon", rows=260) as live,
        webhook([]) as (url, posted),
    ):
        first, _, last = live.names
        past = {name: table[:100] for name, table in live.tables.items()}
        later = {name: table[100:] for name, table in live.tables.items()}

        def save(name, *parts):
            pd.concat(parts).to_csv(live.data(name), index=False)

        def predict(name, rows):
            rows.to_csv(today := tmp_path / "today.csv", index=False)
            return live.client(name, "predict", today, "--out", tmp_path / "scored.csv")

        def health(name):
            return live.status(name)["monitoring"]

        for name in live.names:
            save(name, past[name])
        live.launch().coordinator("train")
        live.client(first, "alerts", "--webhook", url)

        # Version 2 is the worse one: it learns from outcomes that were recorded backwards.
        for name in live.names:
            save(name, flipped(past[name]))
            live.client(name, "use")
        live.coordinator("train")

        counts = [120, 40, 19]
        for name, count in zip(live.names, counts, strict=True):
            predict(name, later[name].drop(columns="churned"))
            predict(name, past[name])
            assert health(name)["waiting"] == 160
            save(name, past[name], later[name][:count])
        until(lambda: [health(name)["outcomes"] for name in live.names] == counts, pause=1)

        assert "ALERT: The margins of error miss" in live.client(first, "status")
        alerts = {alert["name"] for alert in health(first)["alerts"]}
        assert alerts >= {"coverage", "accuracy"}
        assert not health(last)["alerts"]
        until(lambda: {body["alert"] for body in posted} == alerts)
        assert '"event": "alert"' in live.log(first)
        report = json.loads(live.client(first, "fairness", "region", "--json"))
        assert sum(group["outcomes"] for group in report["groups"]) == 120

        # The last shop has too few outcomes, and takes part with zeros.
        (found,) = json.loads(live.coordinator("check", "--json"))["versions"]
        shares = [health(name)["recent"]["coverage"]["value"] for name in live.names]
        assert found["coverage"] == pytest.approx((120 * shares[0] + 40 * shares[1]) / 160)
        assert (found["outcomes"], found["comparison"]["outcomes"]) == (160, 160)
        assert "Version 2 did worse than version 1 on 160" in live.coordinator("status")
        entry = live.status(last)["ledger"]["latest"]
        assert (entry["purpose"], entry["refusal"]) == (OutcomeTotals.purpose, "")

        # With no stored findings, only a check that `serve` makes by itself can find the cause.
        live.network.facts.set(findings=None)
        live.coordinator("configure", "--pause-hours", 0)
        until(lambda: live.network.versions.current == 3)
        assert live.network.runs.get(3).cause == "coverage was too low"
        assert not live.status()["monitoring"]["warnings"]

        kept, *gone = later[first]["customer_id"].iloc[[1, 0, -1]]
        live.client(first, "forget", *gone)
        predict(first, later[first].assign(churned="").tail(1))
        assert (health(first)["outcomes"], health(first)["waiting"]) == (119, 39)
        assert len(posted) == len(alerts)

    stored = b"".join(path.read_bytes() for path in live.home(first).glob("monitoring.db*"))
    keys = keys_for([kept, *gone]).byteswap()  # SQLite's integers are big-endian
    assert [key.tobytes() in stored for key in keys] == [True, False, False]
    assert "synthetic-" not in json.dumps(posted) + live.log(first) + live.log(COORDINATOR)

    for path in live.home(first).glob("monitoring.db*"):
        path.write_bytes(b"damaged" * 1000)
    assert "were not logged" in predict(first, later[first])
    assert "Monitoring has stopped" in live.client(first, "status")


@pytest.fixture
def idle(tmp_path):
    """A network with two versions, and nothing running."""
    with LiveNetwork(tmp_path, "--no-epsilon") as live:
        model, _ = recorded(network(schema_for()), model="linear")
        for _ in range(2):
            live.network.versions.publish(model)
        yield live


def test_a_coordinator_never_asks_under_a_lifetime_epsilon(idle):
    def problem():
        idle.network.facts.set(check_requested=1, findings=None)
        asyncio.run(checker.Checker(idle.network, Hub()).check_if_due(idle.network.config()))
        return Findings.of(idle.network).problem

    assert "Only 0 members are online" in problem()
    with pytest.raises(SmallpoolError, match="serve` running"):
        idle.coordinator("check")
    idle.coordinator("configure", "--epsilon", 3)
    assert problem() is None
    with pytest.raises(SmallpoolError, match="never summed"):
        idle.coordinator("check")


def test_low_coverage_does_not_undo_a_rollback(idle):
    low = tuple(Finding(model_version=number, outcomes=200, covered=160) for number in (2, 1))
    idle.network.facts.set(findings=Findings(by_version=low).to_bytes())
    assert coverage_is_low(idle.network)
    idle.coordinator("rollback")
    assert not coverage_is_low(idle.network)
    assert "held only 80.0% of 200" in idle.coordinator("status")

"""Trains a live network again and again while killing its processes and cutting its lines."""

import random
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from smallpool import SmallMLModel
from smallpool.synthetic import synthetic_customers
from smallpool_client.business.business import Business
from smallpool_client.business.scoring import Scorer
from smallpool_client.home.home import Home
from smallpool_shared.privacy.spending import RunBudget
from tests.support.live import COORDINATOR, LiveNetwork, until
from tests.support.proxy import Proxy

_PUBLISHED = 10**6


def survive(folder, seed, runs, faults_per_run, epsilon="auto", model="linear"):
    """Returns how often each (fault, phase) struck. Raises if the network came to any harm."""
    options = ["--model", model, "--no-retrain", "--wait", 120, "--deadline", 240]
    options += {"auto": [], None: ["--no-epsilon"]}.get(epsilon, ["--epsilon", epsilon])
    rng, struck, private = random.Random(seed), Counter(), epsilon is not None
    with (
        LiveNetwork(folder, *options) as live,
        # The delay makes a round long enough to aim at.
        closing(Proxy(int(live.address.split(":")[1]), delay=0.03)) as proxy,
    ):
        live.launch(None, "--address", proxy.address)
        plain = SmallMLModel(model=model, schema=live.schema, epsilon=epsilon).fit(
            pd.concat(own.assign(shop=name) for name, own in live.tables.items()), "churned", "shop"
        )
        for version in range(1, runs + 1):
            if private and version > 1:
                _add_customers(live, version)
            number = live.network.runs.request("a test")
            kinds = [COORDINATOR, "client", "cut"] * faults_per_run
            moments = rng.choices([*range(-1, plain.pooled.rounds), _PUBLISHED], k=faults_per_run)
            for kind, moment in zip(kinds, sorted(moments), strict=False):
                phase = until(lambda n=number, m=moment: _phase(live, n, m), 300, pause=0.005)
                _strike(live, proxy, kind, rng.choice(live.names))
                struck[kind, phase] += 1
                for name in live.names if version > 1 else ():
                    assert live.fact(name, "local_version") >= version - 1, "a model was lost"
            _check_run(live, number, version, None if private else plain)
    return struck


def _phase(live, number, moment):
    """The run's phase, once it has reached `moment`: -1 is the request, and 0 the keys."""
    run = live.network.runs.get(number)
    if run.ended_at:
        return "published"
    if run.state == "waiting":
        return "gathering" if moment < 0 else None
    return f"round {run.step + 1}" if run.step >= moment else None


def _strike(live, proxy, kind, shop):
    if kind == "cut":
        proxy.cut()
        return
    victim = shop if kind == "client" else COORDINATOR
    live.kill(victim)
    live.serve() if victim == COORDINATOR else live.start(victim)


def _check_run(live, number, version, plain):
    until(lambda: live.network.runs.get(number).ended_at, 300)
    run = live.network.runs.get(number)
    assert (run.error, run.version, run.left_out) == (None, version, {})
    published = live.network.versions.model(version)
    for name, own in live.tables.items():
        until(lambda name=name: live.fact(name, "local_version") == version, 300)
        with closing(Home(live.home(name))) as home:
            home.database.check()
            last = home.ledger.entries(last=1)[0]["run"]
            asked = [(e["step"], e["attempt"]) for e in home.ledger.entries() if e["run"] == last]
            assert asked == [(step, 0) for step in range(run.step)], "a query was paid for twice"
            scored = Scorer(home).score(own).table
            if plain is None:
                _check_budget(home, live.network, rows=len(pd.read_csv(live.data(name))))
                continue
        assert np.array_equal(published.population.mean, plain.pooled.population.mean)
        expected = plain.predict(own.assign(shop=name))
        assert np.array_equal(scored["probability"], expected["probability"])
        assert list(scored["conformal_set"]) == list(expected["conformal_set"])
    assert all("Traceback" not in live.log(name) for name in live.processes)


def _check_budget(home, network, rows):
    """Every run is paid for once and in full, at the member and in the coordinator's record."""
    account, runs = Business(home).as_stored().account, len(network.versions.all())
    planned = [RunBudget.for_training(network.config().settings.guarantee).rho] * runs
    for spending in (account.spending(), network.spending.read()):
        assert [charge.rho for charge in spending.charges] == pytest.approx(planned, rel=0.03)
    assert len(account.budget().keys) == rows
    assert account.budget().spent.min() == pytest.approx(planned[0], rel=0.03)


def _add_customers(live, batch):
    """Under a lifetime epsilon, those who were there before have no budget left."""
    fresh = synthetic_customers(len(live.names), 60, seed=batch)
    fresh["customer_id"] += f"-{batch}"
    for name, own in fresh.groupby("shop"):
        own.drop(columns="shop").to_csv(live.data(name), mode="a", header=False, index=False)

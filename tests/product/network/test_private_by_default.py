"""A network of real processes with no privacy option anywhere, through a year's budget."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from smallpool.synthetic import synthetic_customers
from smallpool_client.business.business import Business
from smallpool_client.home.home import Home
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.privacy.spending import YEAR
from smallpool_shared.privacy.status import when
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes
from smallpool_shared.sums.ask import Ask
from tests.support.live import LiveNetwork, until
from tests.support.private import YEARLY, opened, share_of


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    options = ("--model", "linear", "--wait", 1, "--pause-hours", 0)
    with LiveNetwork(tmp_path_factory.mktemp("private"), *options, shops=5, rows=100) as live:
        said = live.launch(live.names[:3]).coordinator("train")
        assert "Trained with noise: epsilon 8 for each customer in any 365 days." in said
        yield live


def spending_of(live, name):
    with closing(Home(live.home(name))) as home:
        return Business(home).as_stored().account.spending()


def test_a_live_clients_noise_cannot_be_seeded(live, tmp_path, monkeypatch):
    """Copies of one home, with the same settings, environment, generators and question."""
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    query, answers = NoisyCounts(share=share_of(YEARLY, 0.1)), set()
    for copy in "abc":
        with closing(Home(live.home(live.names[0]))) as home:
            (tmp_path / copy).mkdir()
            home.database.copy_to(tmp_path / copy / "client.db")
        np.random.seed(0)
        with closing(Home(tmp_path / copy)) as home, Business(home).member() as member:
            ask = Ask(opened(member, YEARLY, "same"), 1, 0, ("a", "b", "c"), query)
            answers.add(member.answer(ask).tobytes())
    assert len(answers) == 3


def test_a_late_member_predicts_at_once_and_is_in_the_next_run(live):
    late = live.names[3]
    assert "Model version 1 is ready" in live.join(late)
    live.start(late)
    until(lambda: late in live.online())
    live.client(late, "predict", live.data(late), "--out", live.folder / "out.csv")
    assert pd.read_csv(live.folder / "out.csv")["probability"].between(0, 1).all()
    assert "version 2: 4 businesses" in live.coordinator("train")
    assert [run["cause"] for run in live.status()["runs"]] == ["the operator asked"] * 2
    assert spending_of(live, late).to_date() == pytest.approx(YEARLY.rho)


def test_a_run_that_members_refuse_costs_nothing(live):
    before = live.status()["budget"]["spent_to_date"], spending_of(live, live.names[0])
    live.coordinator("configure", "--yearly-epsilon", 20, "--no-retrain")
    with pytest.raises(SmallpoolError, match="more than its limit allows"):
        live.coordinator("train")
    live.coordinator("configure", "--no-epsilon")
    with pytest.raises(SmallpoolError, match="only with noise"):
        live.coordinator("train")

    def join_and_leave(*options, name=live.names[4]):
        code = live.coordinator("invite", name).strip()
        said = live.client(name, "join", code, "--data", live.data(name), *options)
        live.client(name, "leave")
        return said

    said = join_and_leave()
    assert "get its model but add nothing" in said and "configure --no-epsilon" in said
    said = join_and_leave("--no-epsilon")
    assert said.index("could read single customers") < said.index("Joined as")
    assert "With no noise" in join_and_leave()
    assert "Trained with noise" in live.coordinator("status")
    assert "Trained with noise" in live.client(live.names[0], "status")
    live.coordinator("configure", "--yearly-epsilon", 8)
    assert (live.status()["budget"]["spent_to_date"], spending_of(live, live.names[0])) == before


def test_later_outcomes_are_pooled_with_noise(live):
    fresh = synthetic_customers(4, 200, seed=3)
    fresh["customer_id"] += "-new"
    for name, own in fresh.groupby("shop"):
        own.drop(columns="shop").to_csv(live.data(name), mode="a", header=False, index=False)
    (found,) = json.loads(live.coordinator("check", "--json"))["versions"]
    assert found["comparison"]["outcomes"] == pytest.approx(800, abs=250)
    latest = live.status(live.names[0])["ledger"]["latest"]
    assert (latest["purpose"], latest["refusal"]) == (NoisyOutcomes.purpose, "")


def test_the_fourth_training_is_refused_with_the_date_and_both_sides_agree(live):
    live.coordinator("train")
    recorded, own = live.network.spending.read(), spending_of(live, live.names[0])
    assert [c.run for c in recorded.charges] == [c.run for c in own.charges]
    assert [c.rho for c in recorded.charges] == pytest.approx([c.rho for c in own.charges])
    date = when(recorded.charges[0].at + YEAR)
    with pytest.raises(SmallpoolError, match=f"possible from {date}"):
        live.coordinator("train")
    assert f"possible from {date}" in live.coordinator("status")
    ours, theirs = live.status()["budget"], live.status(live.names[0])["budget"]
    assert 7.5 < ours["spent_in_year"] == pytest.approx(theirs["spent_in_year"])
    assert theirs["next_training_at"] <= ours["next_training_at"]
    assert all("Traceback" not in live.log(name) for name in live.processes)

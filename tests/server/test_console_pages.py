"""The console's figures and its less common states, with no server running."""

import time
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from smallpool import SmallMLModel
from smallpool.synthetic import synthetic_customers
from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import to_rows
from smallpool_server.console.app import Console
from smallpool_server.console.effects import population_effects
from smallpool_server.monitoring.program import Comparison, Finding
from smallpool_server.operator.findings import Findings
from smallpool_server.operator.network import Network
from smallpool_shared.model.encoder import Form
from smallpool_shared.web.access import page_token
from tests.support.generated import generated
from tests.support.members import NO_NOISE

MARKUP = "<b>x</b>"


@cache
def sales():
    """In truth: -2 for each unit of price, +5 for an offer, +8 on a Saturday, and no more."""
    rng, count = np.random.default_rng(0), 900
    table = pd.DataFrame(
        {
            "shop": np.resize(list("abcdef"), count),
            "price": rng.uniform(5, 15, count).round(2),
            "offer": rng.choice(["yes", "no"], count),
            MARKUP: rng.choice([MARKUP, "red", "blue"], count),
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 730, count), "D"),
        }
    )
    truth = 50 - 2 * table.price + 5 * (table.offer == "yes") + 8 * (table.day.dt.weekday == 5)
    table["sold"] = truth + rng.normal(size=count)
    return SmallMLModel(model="linear", epsilon=None).fit(table, "sold", "shop").pooled


@cache
def classes():
    return (
        SmallMLModel(model="linear", epsilon=None)
        .fit(generated("multiclass", 4)[0], "y", "shop")
        .pooled
    )


@pytest.fixture
def network(tmp_path):
    with closing(Network.create(tmp_path, sales().layout, "127.0.0.1:7443")) as network:
        yield network


@pytest.fixture
def console(network):
    headers = {"Authorization": f"Bearer {page_token(network.home)}", "Accept": "text/html"}
    return TestClient(Console(network).site.guarded, "http://127.0.0.1", headers=headers)


def test_effects_recover_the_truth_in_the_schemas_units():
    effects = {effect.name: effect for effect in population_effects(sales(), 0)}
    clear = [name for name, effect in effects.items() if effect.is_clear]
    assert clear == ["price", "day: day of the week", "offer"]
    for price, sold in effects["price"].outcomes.items():
        assert sold - np.mean([*effects["price"].outcomes.values()]) == pytest.approx(
            -2 * (float(price) - 10), abs=0.5
        )
    offer, days = effects["offer"].outcomes, effects["day: day of the week"].outcomes
    assert offer["yes"] - offer["no"] == pytest.approx(5, abs=0.3)
    assert days["Saturday"] - days["Tuesday"] == pytest.approx(8, abs=0.4)


def test_effects_of_a_count_are_at_whole_numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": np.resize(list("abc"), 300), "refunds": rng.poisson(0.3, 300)})
    table["churned"] = rng.integers(0, 2, 300)
    model = (
        SmallMLModel(model="linear", schema="churn", epsilon=None)
        .fit(table, "churned", "shop")
        .pooled
    )
    (effect,) = population_effects(model, 1)
    assert list(effect.outcomes) == ["0 refunds", "1 refund"]


@pytest.mark.parametrize("label", range(3))
def test_an_effect_is_what_a_member_with_no_rows_would_compute(label):
    model = classes()
    no_rows = to_rows(generated("multiclass", 4)[0], model.layout).take(np.arange(0))
    newcomer, typical = (
        Member(model.layout, no_rows, NO_NOISE).adapt(model),
        model.encoder.centre[model.encoder.form == Form.LINEAR],
    )
    for effect in population_effects(model, label):
        values = np.tile(typical, (len(effect.outcomes), 1))
        values[:, int(effect.name[1])] = [float(level) for level in effect.outcomes]
        powers = np.exp(newcomer.predictor.scores(values).mean)
        expected = powers[:, label] / powers.sum(axis=1)
        np.testing.assert_allclose([*effect.outcomes.values()], expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"epsilon": 8}], ids=["auto", "private"])
def test_effects_of_curves_and_of_private_models(network, console, options):
    table = synthetic_customers(5, 300)
    model = SmallMLModel(**{"epsilon": None} | options).fit(table, "churned", "shop").pooled
    recency = next(effect for effect in population_effects(model, 1) if effect.name == "recency")
    first, *_, last = recency.outcomes.values()
    assert recency.is_clear and last > first + 0.1
    network.configure(options)
    network.versions.publish(model)
    assert f"{last:.0%}" in console.get("/effects").text
    assert ("not summed" in console.get("/models").text) == bool(options)
    network.configure({"epsilon": None if options else 1.0})  # the page is about the version
    overview = console.get("/").text
    assert ("Trained with noise" in overview) == ("count as one" in overview) == bool(options)
    assert ("also trained without noise" in overview) != bool(options)
    assert ("Trained without noise" in console.get("/models/1/publish").text) != bool(options)


def test_each_outcome_of_several_can_be_shown(network, console):
    assert "Once there is a model" in console.get("/effects").text
    network.versions.publish(classes())
    assert "is <strong>2</strong>" in console.get("/effects?label=2").text
    assert console.get("/effects?label=3").status_code == 400


def test_warnings_failures_and_refusals_are_shown_as_text(network, console):
    network.versions.publish(sales())
    network.versions.publish(sales().model_copy(update={"warnings": (f"Few {MARKUP}",)}))
    worse = Comparison(older=1, outcomes=400, difference=1, standard_error=0.1)
    found = Finding(model_version=2, outcomes=400, covered=280, comparison=worse)
    network.facts.set(findings=Findings(checked_at=time.time(), by_version=(found,)).to_bytes())
    for _ in range(2):
        run = network.runs.request("the operator asked")
        network.runs.leave_out(run, {MARKUP: f"it refused: {MARKUP}"})
        network.runs.end(run, error=f"Too few {MARKUP}")
    pages = {path: console.get(path).text for path in ("/", "/models", "/effects")}
    for text in pages.values():
        assert MARKUP not in text and "&lt;b&gt;x" in text
    assert pages["/"].count("because it refused") == pages["/"].count("Too few") == 2
    assert "held only 70.0% of 400" in pages["/"]
    assert "Worse than version 1" in pages["/models"]


def test_an_invite_is_replaced_only_on_confirmation(network, console):
    assert "Invite code" in console.post("/members/invite", data={"name": " Café "}).text
    first = network.members.open_invites()
    assert "Replace the invite" in console.post("/members/invite", data={"name": "Café"}).text
    assert network.members.open_invites() == first
    console.post("/members/invite", data={"name": "Café", "replace": "true"})
    assert network.members.open_invites()["Café"] > first["Café"]


@pytest.mark.parametrize(
    ("path", "form", "words"),
    [
        ("/members/invite", {"name": " "}, "1 to 100 printable"),
        ("/members/invite", {"name": "a", "days": "nan"}, "at most 365 days"),
        ("/members/invite", {"name": "a", "days": "soon"}, "not understood"),
        ("/members/revoke", {"name": "nobody"}, "No member or invite"),
        (f"/models/{10**30}/publish", {}, "no model version"),
        (f"/models/{-(10**30)}/publish", {}, "no model version"),
    ],
)
def test_a_bad_form_gets_a_message_and_changes_nothing(network, console, path, form, words):
    answer = console.post(path, data=form)
    assert answer.is_client_error and words in answer.text
    assert not network.members.open_invites() and network.versions.current is None

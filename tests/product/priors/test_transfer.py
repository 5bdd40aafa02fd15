"""Networks that train with a prior."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from smallpool import SmallMLModel
from smallpool.priors.build import build_prior
from smallpool.simulation.job import Job
from smallpool.simulation.network import split_by_business
from smallpool.synthetic import synthetic_customers
from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.queries.registry import parse_query
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from tests.support.members import NO_NOISE
from tests.support.public import customers, network, public_prior

OLD, NEW = network(), network(rows=600, seed=2)


def fit(prior, table=OLD, model="linear", target="y", public=None):
    return SmallMLModel(model=model, prior=prior, epsilon=None).fit(table, target, "shop", public)


def auc(model, new=NEW):
    return roc_auc_score(NEW["y"], model.predict(new)["probability"])


@pytest.fixture(scope="module")
def helped():
    return fit(public_prior())


def test_the_base_model_carries_interactions_into_the_linear_hierarchy(helped):
    assert auc(helped) > auc(fit(None)) + 0.07
    use = helped.pooled.prior_use
    assert use.trust > 0.7
    assert (use.overlap, use.warnings()) == (1, [])


def test_coefficients_alone_help_a_tiny_network():
    prior = public_prior().model_copy(update={"base": None})
    tiny = [network(rows=20, seed=seed) for seed in range(4)]
    assert np.mean([auc(fit(prior, table)) - auc(fit(None, table)) for table in tiny]) > 0.01


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_a_wrong_prior_costs_next_to_nothing(model):
    public, table = customers(600, 5), network(rows=150)
    flipped = build_prior([public.assign(y=1 - public["y"])], "y")
    shuffled = build_prior([public.assign(y=customers(600, 6)["y"])], "y")
    least = auc(fit(None, table, model)) - 0.005
    # The builder's own verdict is overruled, so that it is the network that must see through it.
    assert auc(fit(shuffled.model_copy(update={"has_signal": True}), table, model)) > least
    for prior in (flipped.model_copy(update={"base": None}), flipped):
        fitted = fit(prior, table, model)
        assert auc(fitted) > least
        assert fitted.pooled.prior_use.trust < 0.25
    assert "opposite way" in " ".join(fitted.notes)


def test_a_prior_without_signal_changes_nothing_and_says_so():
    fitted = fit(public_prior().model_copy(update={"has_signal": False}))
    pd.testing.assert_frame_equal(fitted.predict(OLD), fit(None).predict(OLD))
    assert "no better than chance" in " ".join(fitted.notes)


def test_regression_in_another_unit():
    old, new = (network(rows=n, seed=n, task="regression") for n in (60, 200))
    old["y"], new["y"] = 500 + 40 * old["y"], 500 + 40 * new["y"]
    alone, helped = (fit(prior, old).predict(new) for prior in (None, public_prior("regression")))
    errors = [((got["prediction"] - new["y"]) ** 2).mean() ** 0.5 for got in (alone, helped)]
    assert errors[1] < 0.5 * errors[0]
    assert 0.85 < new["y"].between(helped["conformal_low"], helped["conformal_high"]).mean() < 0.96


def test_other_units_and_spellings_lose_little(helped):
    def changed(table):
        table = table.assign(age=table["age"] * 12, spend=table["spend"] / 100 + 7)
        table = table.assign(
            plan=table["plan"].str.upper(), complained=table["complained"] == "yes"
        )
        return table.rename(columns={"tenure": "TENURE"}).iloc[:, ::-1]

    assert auc(fit(public_prior(), changed(OLD)), changed(NEW)) > auc(helped) - 0.02


def test_absent_columns_blanks_and_new_categories_still_gain():
    def worn(table):
        table = table.drop(columns=["tenure", "noise"]).replace({"plan": {"basic": "standard"}})
        return table.assign(age=table["age"].mask(table.index % 7 == 0))

    with_prior, without = (fit(prior, worn(OLD)) for prior in (public_prior(), None))
    assert auc(with_prior, worn(NEW)) > auc(without, worn(NEW)) + 0.05
    assert with_prior.pooled.prior_use.unmatched == ("noise", "tenure")


def test_retained_is_the_opposite_of_churned(helped):
    prior = public_prior().model_copy(update={"purpose": "churn"})
    fitted = fit(prior, OLD.assign(retained=1 - OLD["y"]).drop(columns="y"), target="retained")
    assert fitted.pooled.prior_use.is_reversed
    stay, leave = (model.predict(OLD)["probability"] for model in (fitted, helped))
    np.testing.assert_allclose(stay, 1 - leave, atol=1e-4)


def test_reasons_add_up_over_the_users_columns(helped):
    predictor = helped.businesses["shop 0"].predictor
    values = to_rows(OLD[OLD["shop"] == "shop 0"], helped.pooled.layout).values
    parts = predictor.parts(values)
    np.testing.assert_allclose(parts.base + parts.columns.sum(1), predictor.scores(values).mean)
    np.testing.assert_allclose(parts.columns.mean(axis=0), 0, atol=1e-9)
    names = [column.name for column in helped.pooled.layout.columns]
    size = dict(zip(names, parts.columns.std(axis=0)[:, 0], strict=True))
    assert size["age"] > 4 * size["noise"]  # age has no slope: only the base model knows it


def test_the_base_model_is_sent_once_and_survives_restarts(helped):
    schema = draft_schema(OLD, "y", "shop")
    businesses = split_by_business(to_rows(OLD, schema), OLD["shop"])
    job = Job(
        schema,
        Settings(model="linear", calibration="local", epsilon=None),
        public_prior(),
        businesses,
    )
    run, stored, large = Run(job.program()), {name: {} for name in businesses}, 0
    while run.query:
        data, answers = run.query.to_bytes(), []
        large += len(data) > 50_000
        ask = Ask("run", run.step, 0, tuple(businesses), parse_query(data))
        for name, rows in businesses.items():
            member = Member(schema, rows, NO_NOISE, stored=stored[name])
            answers.append(member.answer(ask))
            stored[name] |= member.changes()
        run.receive(np.sum(answers, axis=0), len(answers))
    assert large == 1 < run.result.inference_rounds
    np.testing.assert_array_equal(run.result.population.mean, helped.pooled.population.mean)


def test_a_saved_model_keeps_its_base_model(helped, tmp_path):
    helped.save(tmp_path / "model")
    loaded = SmallMLModel.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(OLD), helped.predict(OLD))
    assert loaded.pooled.prior_use.summary() == helped.pooled.prior_use.summary()


def test_public_tables_lose_the_networks_own_rows_and_its_business_column():
    public = network(rows=100, seed=9)
    clean, mixed = (fit(None, public=table) for table in (public, [pd.concat([OLD, public])]))
    pd.testing.assert_frame_equal(mixed.predict(OLD), clean.predict(OLD))
    assert clean.pooled.prior_use.overlap == 1
    with pytest.raises(SmallpoolError, match="the network's own rows"):
        fit(None, public=OLD)


def test_the_built_in_prior_matches_by_alias_and_warns_below_30_percent():
    table = synthetic_customers(4, 60).rename(columns={"recency": "Days Since Last Order"})
    fitted = fit("churn", table, target="churned")
    assert fitted.pooled.prior_use.matched["Days Since Last Order"] == "recency"
    assert not any("prior" in note for note in fitted.notes)
    table = table.drop(columns=["frequency", "monetary", "tenure"])
    assert "has 25% of the prior's" in " ".join(fit("churn", table, target="churned").notes)
    table = table.drop(columns="Days Since Last Order")
    assert "has 0% of the prior's" in " ".join(fit("churn", table, target="churned").notes)


@pytest.mark.parametrize(
    ("table", "target", "options", "message"),
    [
        (OLD, "age", {"prior": "churn"}, "binary target .* is regression"),
        (OLD, "plan", {"prior": "churn"}, "is multiclass"),
        (OLD.rename(columns={"y": "fraud"}), "fraud", {"prior": "churn"}, "about churn"),
        (OLD, "plan", {"prior": None, "public": NEW}, "3 classes"),
        (OLD, "y", {"prior": None, "public": NEW.drop(columns="y")}, "no column 'y'"),
        (OLD, "y", {"prior": None, "public": "public.csv"}, "DataFrame"),
        (OLD, "y", {"prior": "churn", "public": NEW}, "not both"),
    ],
)
def test_a_prior_that_does_not_fit_is_refused(table, target, options, message):
    with pytest.raises(SmallpoolError, match=message):
        fit(table=table, target=target, **options)

"""What the default, private model learns. All tables are synthetic, and all scores held out."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from smallpool import SmallMLModel
from smallpool_client.answering.newcomer import adapt_newcomer
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_shared.folds import held_out
from smallpool_shared.model.encoder import Form
from smallpool_shared.model.pooled import PooledModel
from tests.support.fixtures import FIXTURES
from tests.support.generated import covered, generated
from tests.support.members import network, recorded, rows_for, schema_for, seeded
from tests.support.skewed import skewed


def shops(businesses, rows, columns=3, seed=0):
    """Twice the rows: the first half to learn from, and the second to score."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(2 * businesses * rows, columns))).add_prefix("x")
    return table.assign(shop=np.resize(np.arange(businesses), len(table))), rng


def fitted(table, **options):
    half = len(table) // 2
    return SmallMLModel(**options).fit(table[:half], "y", "shop"), table[half:]


def shared_prediction(model, new):
    """What a business with no rows gets, so that nothing fitted at home can help."""
    return model.predict(new.assign(shop="newcomer"))


@pytest.mark.parametrize("sd", [0.0, 0.5, 2.0])
def test_the_variance_between_levels_is_learned(sd):
    table, rng = shops(20, 100)
    levels = rng.normal(size=20)
    levels = sd * (levels - levels.mean()) / levels.std()
    table["y"] = levels[table["shop"]] + table["x0"] + rng.normal(0, 0.5, len(table))
    pooled = fitted(table, model="linear")[0].pooled
    found = np.sqrt(pooled.population.between_variance[0]) * pooled.encoder.target_scale
    assert found == pytest.approx(sd, rel=0.2, abs=0.2)


def test_an_effect_is_not_confused_with_the_levels_of_businesses():
    """Dear shops sell more, and yet each sells less when it raises its own price."""
    table, rng = shops(20, 100)
    level = np.linspace(-2, 2, 20)[table["shop"]]
    table["x0"] += level / 2
    table["y"] = 2 * level - table["x0"] + rng.normal(0, 0.3, len(table))
    model, new = fitted(table, model="linear")
    low, high = (shared_prediction(model, new.assign(x0=x))["prediction"].mean() for x in (0, 1))
    assert high - low == pytest.approx(-1, abs=0.2)


def test_a_number_gets_a_shared_curve():
    table, rng = shops(15, 100)
    truth = np.abs(table["x0"])
    model, new = fitted(table.assign(y=truth + rng.normal(0, 0.3, len(table))), task="regression")
    assert (shared_prediction(model, new)["prediction"] - truth).std() < 0.25 * truth.std()


def test_the_calendar_is_shared():
    table, rng = shops(15, 104, columns=1)
    table["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(7 * (table.index // 15), "D")
    truth = 2.0 * (table["day"].dt.month == 12)
    model, new = fitted(table.assign(y=truth + rng.normal(0, 0.3, len(table))), task="regression")
    new = new[: 15 * 52]
    assert (shared_prediction(model, new)["prediction"] - truth).std() < 0.4 * truth.std()
    assert covered(model.predict(new), new["y"]).mean() > 0.87


def test_an_interaction_is_found_and_shared_between_its_columns_reasons():
    table, rng = shops(20, 150, columns=6)
    table["member"] = rng.random(len(table)) < 0.3
    chance = expit(-1 + table["member"] * (1 + 3 * table["x0"]))
    table["y"] = (rng.random(len(table)) < chance).astype(int)
    (auto, new), (linear, _) = fitted(table), fitted(table, model="linear")
    best = log_loss(new["y"], chance[new.index])
    found, plain = (
        log_loss(new["y"], shared_prediction(m, new)["probability"]) for m in (auto, linear)
    )
    assert found - best < 0.5 * (plain - best)

    predictor = auto.network.newcomer.predictor
    values = np.column_stack([rng.normal(size=(5, 6)), np.ones(5)])
    parts = predictor.parts(values)
    assert Form.PRODUCT in predictor.encoder.form
    assert parts.base + parts.columns.sum(axis=1) == pytest.approx(predictor.scores(values).mean)


def test_no_interaction_is_made_up():
    table, rng = shops(20, 100)
    table["y"] = (rng.random(len(table)) < expit(table["x0"] - table["x1"])).astype(int)
    assert Form.PRODUCT not in fitted(table)[0].pooled.encoder.form


@pytest.mark.parametrize("useful", [slice(0, 5), slice(-5, None)])
def test_a_wide_table_keeps_its_useful_columns_wherever_they_stand(useful):
    table, rng = shops(10, 200, columns=300)
    truth = table.drop(columns="shop").iloc[:, useful].sum(axis=1)
    model, new = fitted(table.assign(y=truth + rng.normal(size=len(table))), model="linear")
    assert (shared_prediction(model, new)["prediction"] - truth).std() < 0.3 * truth.std()


def test_a_large_network_uses_hundreds_of_columns():
    table, rng = shops(5, 1200, columns=200)
    truth = table.drop(columns="shop").sum(axis=1)
    model, new = fitted(table.assign(y=truth + rng.normal(size=len(table))), model="linear")
    assert (shared_prediction(model, new)["prediction"] - truth).std() < 0.3 * truth.std()


@pytest.mark.parametrize("epsilon", [4.0, 1000.0])
def test_the_descent_is_stable_on_columns_that_repeat_each_other(epsilon):
    table, rng = shops(6, 300, columns=12)
    for k in range(1, 12):
        table[f"x{k}"] = table["x0"] + 0.2 * table[f"x{k}"]
    truth = np.exp(table["x0"] / 2) + table["x0"] * (table["x1"] > 0)
    table["y"] = truth + rng.normal(0, 0.3, len(table))
    model, new = fitted(table, epsilon=epsilon, task="regression")
    assert (shared_prediction(model, new)["prediction"] - truth).std() < 0.25 * truth.std()


def test_a_skewed_number_keeps_its_mean():
    table, rng = shops(10, 300)
    table["y"] = table["x0"] + rng.exponential(2, len(table))
    model, new = fitted(table, model="linear", task="regression")
    assert (shared_prediction(model, new)["prediction"] - new["y"]).mean() == pytest.approx(
        0, abs=0.2
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_pooled_thresholds_serve_businesses_too_small_to_calibrate(task):
    table, new = generated(task, 100, 16, 30, spread=0.1)
    sizes = {}
    for calibration in ("local", "auto"):
        model = SmallMLModel(model="linear", task=task, calibration=calibration, alpha=0.05)
        model.fit(table, "y", "shop")
        sizes[calibration] = [np.isinf(own.thresholds).any() for own in model.businesses.values()]
    assert all(sizes["local"]) and not any(sizes["auto"])
    assert 0.93 < covered(model.predict(new), new["y"]).mean() < 0.99


def test_split_calibration_fits_no_held_out_outcome():
    schema, means = schema_for(), []
    for flipped in (False, True):
        members = {}
        for k in range(4):
            rows = rows_for(schema, 100, k)
            is_out = held_out(rows, SmallMLModel(calibration="split").settings)
            # Swapped among themselves, so that the counts of outcomes stay the same.
            y = rows.y.copy()
            y[is_out] = y[is_out][:: -1 if flipped else 1]
            members[str(k)] = seeded(schema, rows.replace(y=y), k)
        means.append(recorded(members, epsilon="auto", calibration="split")[0].population.mean)
    assert means[0] == pytest.approx(means[1], abs=1e-6)


def shared_loss(model):
    rows = rows_for(model.layout, 4000, 99)
    return adapt_newcomer(model).forecast(rows).predictive.loss(rows.y).mean()


def test_a_yearly_run_builds_on_the_last_with_the_same_customers():
    def third_run(seed, builds_on):
        members, model = network(schema_for(numbers=20), 5, 100, seed), None
        for _ in range(3):
            previous = model if builds_on else None
            model = recorded(members, epsilon="auto", yearly_epsilon=5.0, previous=previous)[0]
        assert model.rows < 900  # the same rows are not counted again
        return shared_loss(model)

    built, afresh = (
        np.mean([third_run(seed, flag) for seed in range(6)]) for flag in (True, False)
    )
    assert built < 0.99 * afresh


@pytest.mark.parametrize("weaker", [{}, {"epsilon": "auto", "yearly_epsilon": 100.0}])
def test_a_private_run_takes_nothing_from_a_model_with_less_noise(weaker):
    schema = schema_for()
    exposed = recorded(network(schema), model="linear", **weaker)[0]
    after, fresh = (
        recorded(network(schema), epsilon="auto", previous=previous)[0]
        for previous in (exposed, None)
    )
    assert after.to_bytes() == fresh.to_bytes()


@pytest.mark.parametrize("new_rows", [30, 200])
def test_a_private_model_of_format_1_is_adapted_and_built_on(new_rows):
    old = SmallMLModel.load(FIXTURES / "private_1.model")
    table, new = generated("binary", 3, 80, 400, features=2)
    assert old.adapt(table.assign(shop="late")).businesses["late"].standing.rows == 240

    schema, before = old.pooled.layout, old.pooled
    members = {
        name: seeded(schema, to_rows(own[:new_rows], schema), k)
        for k, (name, own) in enumerate(new.groupby("shop"))
    }
    after = recorded(members, model="linear", epsilon=5.0, previous=before)[0]
    assert after.rows - before.rows == pytest.approx(3 * new_rows, abs=40)
    assert (
        PooledModel.from_bytes(after.to_bytes()).release.precision[0, 0, 0]
        > (before.release.precision[0, 0, 0])
    )


@pytest.mark.parametrize("task", ["count", "amount", "regression"])
def test_a_wide_range_for_the_outcome_does_not_set_its_scale(task):
    old, new, _ = skewed("amount" if task == "regression" else task, 6, 100, 200)
    schema = draft_schema(old, "y", "shop", task)
    schema = schema.model_copy(update={"target": schema.target.model_copy(update={"high": 15e3})})
    for seed in range(4):
        model = SmallMLModel(schema=schema, model="linear", seed=seed).fit(old, "y", "shop")
        assert model.predict(new)["prediction"].mean() == pytest.approx(new["y"].mean(), rel=0.2)
        assert model.pooled.encoder.target_scale < 10 * old["y"].std()


@pytest.mark.parametrize("high", [None, 1e5])
@pytest.mark.parametrize("zeros", [0.85, 0.95])
def test_an_amount_that_is_mostly_zero_keeps_its_total(zeros, high):
    ratios = []
    for seed in range(5):
        table, rng = shops(15, 100, columns=2, seed=seed)
        spent = rng.gamma(2, 25 * np.exp(0.6 * table["x0"]))
        table["y"] = spent * (rng.random(len(table)) > zeros)
        schema = draft_schema(table, "y", "shop", "amount")
        target = schema.target.model_copy(update={"high": high or schema.target.high})
        schema = schema.model_copy(update={"target": target})
        model, new = fitted(table, schema=schema, model="linear", seed=seed)
        ratios.append(model.predict(new)["prediction"].mean() / table["y"][: len(new)].mean())
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert 0.6 < min(ratios) <= max(ratios) < 1.5

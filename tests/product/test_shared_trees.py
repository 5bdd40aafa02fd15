from functools import cache

import numpy as np
import pandas as pd
import pytest

from smallpool import SmallMLModel
from smallpool_client.files.conforming.conform import to_rows
from smallpool_shared.families.values import Observations, Scores
from smallpool_shared.settings import MAX_ROUNDS
from tests.support.generated import covered
from tests.support.rule_based import rule_based

TASKS = ["binary", "multiclass", "regression"]


@cache
def fitted(task, kind="auto"):
    return SmallMLModel(task=task, model=kind, epsilon=None).fit(rule_based(task)[0], "y", "shop")


def loss(model, new):
    """Log loss, or squared error as a share of the outcome's variance."""
    losses = []
    for shop, table in new.groupby("shop"):
        local, rows = model.businesses[shop], to_rows(table, model.pooled.layout)
        y = Observations(rows.y)
        losses.append(local.family.loss(y, local.forecast(rows).scores))
    return np.concatenate(losses).mean()


def unseen_loss(model):
    fits, family = model.fits.values(), model.businesses["s0"].family
    y = Observations(np.concatenate([fit.rows.y for fit in fits]))
    unseen = map(np.concatenate, zip(*(fit.together.unseen for fit in fits), strict=True))
    return family.loss(y, Scores(*unseen)).mean()


@pytest.mark.parametrize("task", TASKS)
def test_rules_are_learned_and_margins_hold(task):
    model, new = fitted(task), rule_based(task)[1]
    assert loss(model, new) < 0.8 * loss(fitted(task, "linear"), new)
    assert 0.87 < covered(model.predict(new), new["y"]).mean() < 0.96
    assert model.pooled.rounds <= MAX_ROUNDS


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_credible_intervals_hold_the_truth(task):
    _, new, truth = rule_based(task)
    answers = fitted(task).predict(new)
    assert np.mean((answers["credible_low"] < truth) & (truth < answers["credible_high"])) > 0.8


@pytest.mark.parametrize("task", TASKS)
def test_shuffled_labels_gain_nothing_and_lose_little(task):
    table, new, _ = rule_based(task)
    rng = np.random.default_rng(1)
    table, new = (t.assign(y=rng.permutation(t["y"].to_numpy())) for t in (table, new))
    model = SmallMLModel(task=task, epsilon=None).fit(table, "y", "shop")
    if task == "regression":
        guess, new_guess = 1, ((new["y"] - table["y"].mean()) ** 2).mean() / table["y"].var()
    else:
        shares = table["y"].value_counts(normalize=True)
        guess, new_guess = (-np.log(t["y"].map(shares)).mean() for t in (table, new))
    assert unseen_loss(model) > 0.995 * guess
    assert 0.995 * new_guess < loss(model, new) < 1.04 * new_guess


@pytest.mark.parametrize("task", TASKS)
def test_parts_add_up_and_name_the_columns_that_matter(task):
    model, new = fitted(task), rule_based(task)[1]
    values = to_rows(new, model.pooled.layout).values
    for local in (model.businesses["s1"], model.network.newcomer):
        base, columns, own = local.predictor.parts(values)
        total = base + columns.sum(axis=1) + own
        np.testing.assert_allclose(total, local.predictor.scores(values).mean, atol=1e-9)
        assert np.abs(columns).mean(axis=(0, 2)).argmin() == 3


def test_a_business_that_took_no_part_gets_its_own_level():
    table, new, truth = rule_based("regression")
    model = SmallMLModel(epsilon=None).fit(table[table["shop"] != "s5"], "y", "shop")
    is_own = (new["shop"] == "s5").to_numpy()

    def bias():
        return (truth[is_own] - model.predict(new[is_own])["prediction"]).mean()

    assert bias() > 0.8
    model.adapt(table[table["shop"] == "s5"])
    assert abs(bias()) < 0.3


def test_a_column_never_blank_in_training_goes_the_way_of_most_rows():
    model = fitted("regression")
    cuts = model.pooled.trees.forest.cuts
    is_clear = (cuts.column == 0) & (np.abs(cuts.low) > 0.2)
    blank, middle = cuts.answers(np.array([[np.nan] * 5, [0.0] * 5]))[is_clear].T
    assert blank.tolist() == middle.tolist()
    assert 0 < blank.mean() < 1


def test_a_rule_on_the_weekday_carries_into_the_future():
    rng = np.random.default_rng(0)
    day = pd.Series(pd.date_range("2024-01-01", periods=160).repeat(4))
    table = pd.DataFrame({"day": day, "shop": list("abcd") * 160, "x": rng.normal(size=640)})
    truth = 2.0 * ((day.dt.day_of_week == 5) & (table["x"] > 0))
    table["y"] = truth + rng.normal(0, 0.2, 640)
    forecast = (
        SmallMLModel(epsilon=None).fit(table[:560], "y", "shop").predict(table[560:])["prediction"]
    )
    assert (forecast - truth[560:]).std() < 0.5 * truth.std()


def test_a_saved_model_holds_the_trees_once(tmp_path):
    model, new = fitted("regression"), rule_based("regression")[1]
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1.5 * len(model.pooled.to_bytes())
    pd.testing.assert_frame_equal(
        SmallMLModel.load(tmp_path / "model").predict(new), model.predict(new)
    )


def test_rules_are_learned_where_most_customers_look_alike():
    """With no identifier, rows with equal values have one key."""
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 400)) < 0.5
    table = pd.DataFrame({"a": a, "b": b, "shop": np.arange(400) % 4})
    table["y"] = (a ^ b) + rng.normal(0, 0.5, 400)
    forecast = SmallMLModel(epsilon=None).fit(table, "y", "shop").predict(table)["prediction"]
    assert np.abs(forecast - (a ^ b)).mean() < 0.1


def test_trees_apply_more_strongly_at_a_larger_business():
    table = rule_based("regression")[0]
    table["y"] *= table["shop"].map({"s0": 0.6, "s5": 1.5}).fillna(1)
    businesses = SmallMLModel(epsilon=None).fit(table, "y", "shop").businesses
    strengths = [businesses[shop].predictor.trees.strength for shop in ("s0", "s2", "s5")]
    assert 0.5 < strengths[0] < 0.8 < strengths[1] < 1.2 < strengths[2] < 1.6

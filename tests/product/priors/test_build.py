"""From public tables to a prior."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from smallpool.priors.boosting import Booster
from smallpool.priors.build import build_prior
from smallpool.priors.harmonise import harmonise
from smallpool.priors.held_out import split_rows
from smallpool.priors.mapping import PriorMapping
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import UNSEEN
from tests.support.public import customers, public_prior

SMALL = customers(200, 0)


def columns(prior):
    return {column.name: column for column in prior.columns}


def harmonised(tables, target="y", **mapping):
    return harmonise(tables, target, None, PriorMapping.model_validate(mapping))


def test_effects_have_the_true_signs_and_sizes():
    found = columns(public_prior())
    assert found["tenure"].mean[0] == pytest.approx(-1.0, abs=0.25)
    assert found["spend"].mean[0] == pytest.approx(0.5, abs=0.2)
    assert abs(found["noise"].mean[0]) < 0.1
    assert np.diff(found["complained"].mean)[0] == pytest.approx(1.0, abs=0.35)
    assert 0.01 < found["tenure"].variance[0] ** 0.5 < 0.15


def test_regression_effects_are_in_standard_deviations_of_the_target():
    sd = customers(2500, 100, task="regression")["y"].std()
    prior = public_prior("regression")
    assert columns(prior)["tenure"].mean[0] == pytest.approx(-1 / sd, abs=0.05)
    assert 0.8 < prior.held_out["r2"] < 1 - 0.2 / sd**2


def test_sources_that_disagree_widen_that_effect_only():
    tables = [customers(700, k, tenure_effect=effect) for k, effect in enumerate((-1.5, 1.5))]
    found = columns(build_prior(tables, "y", base_model=False))
    assert abs(found["tenure"].mean[0]) < 0.4
    assert found["tenure"].variance[0] > 5 * found["spend"].variance[0]


def test_shuffled_labels_score_as_chance_even_when_every_row_is_repeated():
    table = customers(600, 0).assign(y=customers(600, 1)["y"])
    prior = build_prior([pd.concat([table] * 4)], "y", base_model=False)
    assert prior.held_out["auc"] == pytest.approx(0.5, abs=0.1)
    assert not prior.has_signal
    assert public_prior().has_signal


def test_the_split_is_70_10_20_within_each_source_and_outcome():
    data = harmonised({"a": customers(1000, 0), "b": customers(400, 1)})
    split = split_rows(data, 0)[:3]
    assert (np.sum(split, axis=0) == 1).all()
    for stratum in [(data.source == k) & (data.y == y) for k in (0, 1) for y in (0, 1)]:
        assert [part[stratum].mean() for part in split] == pytest.approx([0.7, 0.1, 0.2], abs=0.01)


@pytest.mark.parametrize("keep", [list(SMALL), ["complained", "y"]])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_plain_arrays_give_catboosts_scores(task, keep):
    first, second = (customers(400, seed, task=task) for seed in (0, 1))
    first.loc[:4, ["age", "complained"]] = None  # too few blanks to learn from
    first.loc[5:8, "plan"] = "rare"
    data = harmonised({"a": first[keep], "b": second[keep].drop(columns="plan", errors="ignore")})
    booster, everyone = Booster(data, 0), data.source >= 0
    model = booster.fit(everyone, lambda _: None, trees=60)
    scores = booster.export(model).score(data.values)
    np.testing.assert_allclose(scores, booster.scores(model, everyone), atol=1e-9)
    assert scores.std() > 0.05


def test_a_mapping_renames_converts_and_names_the_event():
    other = SMALL.rename(columns={"tenure": "Years", "y": "state", "spend": "Bill"})
    other = other.assign(Years=other["Years"] / 12, state=other["state"].map({1: "a", 0: "b"}))
    spec = {"target": "state", "event": "a", "drop": ["noise"]}
    spec["columns"] = {"tenure": {"column": "years", "times": 12}}
    data = harmonised(
        {"one.csv": SMALL, "two.csv": other}, sources={"two": spec}, aliases={"spend": ["bill"]}
    )
    found = columns(data)
    assert list(found) == ["age", "complained", "noise", "plan", "spend", "tenure"]
    assert [s.mean for s in found["tenure"].scalings] == pytest.approx([SMALL["tenure"].mean()] * 2)
    assert found["tenure"].aliases == ("Years",)
    assert not found["noise"].in_every_source
    for source in (data.source == 0, data.source == 1):
        assert data.y[source].sum() == SMALL["y"].sum()
        tenure = data.values[source, 5]
        assert (tenure.mean(), tenure.std()) == pytest.approx((0, 1))


def test_sources_agree_on_the_event_and_on_categories_by_meaning():
    left = SMALL.assign(y=SMALL["y"].map({1: "churned", 0: "stayed"}))
    kept = SMALL.assign(retained=1 - SMALL["y"], plan=SMALL["plan"].str.upper()).drop(columns="y")
    kept["complained"] = kept["complained"] == "yes"
    data = harmonised({"a": left, "b": kept}, sources={"b": {"target": "retained"}})
    assert data.y.sum() == 2 * SMALL["y"].sum()
    assert columns(data)["plan"].categories == ("basic", "gold", "trial")
    assert columns(data)["complained"].categories == ("no", "yes")


def test_a_prior_holds_no_identifier_and_no_rare_name():
    table = customers(300, 0).assign(customer_id=[f"secret-{k}" for k in range(300)])
    table.loc[:2, "plan"] = "secret plan"
    assert b"secret" not in build_prior([table], "y").to_bytes()
    assert (harmonised({"a": table}).values[:, 3] == UNSEEN).sum() == 3


def test_a_small_table_is_not_stopped_by_chance():
    new = harmonised({"new": customers(2000, 7)})
    for seed in range(4):
        scores = build_prior([customers(160, 3)], "y", seed=seed).base.score(new.values)
        assert roc_auc_score(new.y, scores) > 0.7
        assert scores.std() > 0.4


def test_the_order_of_rows_and_columns_does_not_matter():
    shuffled = SMALL.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert build_prior([shuffled], "y").to_bytes() == build_prior([SMALL], "y").to_bytes()


def test_the_held_out_figure_is_what_new_rows_get():
    prior, new = public_prior(), harmonised({"new": customers(4000, 7)})
    on_new_rows = roc_auc_score(new.y, prior.base.score(new.values))
    assert prior.held_out["auc"] == pytest.approx(on_new_rows, abs=0.035)


@pytest.mark.parametrize(
    ("tables", "mapping", "message"),
    [
        ([], {}, "1 to 50 tables"),
        ([SMALL[:60]], {}, "too small"),
        ([SMALL.assign(y=SMALL.index < 5)], {}, "10 of each outcome"),
        ([SMALL.assign(y=SMALL["plan"])], {}, "3 classes"),
        ([SMALL[["y"]].assign(same=1)], {}, "no column to learn from"),
        ([SMALL[["y"]].assign(rare=SMALL.index == 0)], {}, "No trees can be grown"),
        ([SMALL, SMALL.assign(y=SMALL["age"])], {}, "differ in kind"),
        ([SMALL, SMALL.assign(plan=SMALL["age"])], {}, "numbers in .* but categories"),
        ([SMALL], {"sources": {"typo": {}}}, "source 'typo'"),
        ([SMALL], {"only": ["tenure", "typo"]}, "keeps 'typo'"),
        ([SMALL], {"sources": {"public table 1": {"event": "gone"}}}, "target holds"),
        ([SMALL], {"sources": {"public table 1": {"columns": {"x": "tenur"}}}}, "Did you mean"),
        ([SMALL], {"sources": {"public table 1": {"columns": {"age": "noise"}}}}, "drop that one"),
    ],
)
def test_bad_input_names_its_cause(tables, mapping, message):
    with pytest.raises(SmallpoolError, match=message):
        build_prior(tables, "y", mapping=PriorMapping.model_validate(mapping))

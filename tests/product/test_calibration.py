"""Each strategy keeps the promise that docs/method.md makes for it, on new rows."""

import numpy as np
import pandas as pd
import pytest

from smallpool import SmallMLModel
from smallpool_client.local.actions import RED_FLAG, STILL_LIKELY
from tests.support.generated import covered, generated

STRATEGIES = ["auto", "split", "cross", "local", "conservative"]


def fit(table, **options):
    return SmallMLModel(**{"epsilon": None} | {"model": "linear"} | options).fit(table, "y", "shop")


def trials(task, seeds, options, **network):
    results = []
    for seed in range(seeds):
        table, new = generated(task, new_rows=150, seed=seed, **network)
        results.append(new.assign(hit=covered(fit(table, **options).predict(new), new["y"])))
    return pd.concat(results, ignore_index=True)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_coverage(task, strategy):
    least, most = {"split": (0.9, 0.985), "conservative": (0.92, 0.97), "local": (0.895, 0.94)}.get(
        strategy, (0.89, 0.925)
    )
    results = trials(task, 12, {"calibration": strategy}, rows=120)
    assert least <= results["hit"].mean() <= most
    if task == "binary":
        assert results.groupby("y")["hit"].mean().min() >= least - 0.01


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_business_three_times_as_noisy_is_covered(strategy):
    results = trials("regression", 12, {"calibration": strategy}, noise=[1.5] + [0.5] * 7)
    assert results["hit"][results["shop"] == "s0"].mean() >= 0.87


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_business_with_three_times_the_wrong_labels_is_covered(strategy):
    hits = []
    for seed in range(12):
        table, new = generated(new_rows=150, seed=seed)
        for rows in (table, new):
            score = 2 * rows["x0"] - 2 * rows["x1"] - 1
            noise = np.random.default_rng(len(rows) + seed).logistic(size=len(rows))
            rows["y"] = (score > noise * np.where(rows["shop"] == "s0", 3, 1)).astype(int)
        own = new[new["shop"] == "s0"]
        hits.append(covered(fit(table, calibration=strategy).predict(own), own["y"]).mean())
    assert np.mean(hits) >= 0.87


def test_marginal_sets_cover_all_rows_but_not_the_rare_class():
    by_class, marginal = (
        trials("binary", 4, {"per_class": each}, intercept=-3) for each in (True, False)
    )
    assert marginal["hit"].mean() >= 0.885
    assert marginal["hit"][marginal["y"] == 1].mean() < 0.6
    assert by_class["hit"][by_class["y"] == 1].mean() >= 0.87


def test_auto_turns_conservative_in_a_tiny_network():
    table, _ = generated(businesses=3, rows=60)
    auto, conservative = (fit(table, calibration=s).pooled for s in ("auto", "conservative"))
    np.testing.assert_array_equal(auto.thresholds, conservative.thresholds)


def test_too_few_scores_give_an_infinite_threshold_and_the_reason():
    table, new = generated("regression", businesses=3, rows=25, new_rows=5)
    model = fit(table, alpha=0.01)
    assert np.isposinf(model.predict(new)["conformal_high"]).all()
    assert "too few rows to calibrate on" in " ".join(model.notes)


def test_a_lower_alpha_makes_sets_larger():
    table, new = generated(new_rows=100)
    sizes = [
        fit(table, alpha=a).predict(new)["conformal_set"].str.len().mean() for a in (0.2, 0.05)
    ]
    assert sizes[0] < sizes[1]


def test_an_empty_set_becomes_the_likeliest_label_and_is_flagged():
    table, new = generated(new_rows=100)
    for rows in (table, new):
        rows["y"] = (rows["x0"] > 0).astype(int)
    predictions = fit(table).predict(new)
    borderline = predictions[predictions["action"].str.startswith("Borderline")]
    assert 0 < len(borderline) < len(new) / 5
    assert (borderline["conformal_set"] == borderline["prediction"].astype(str)).all()
    assert new["x0"][borderline.index].abs().max() < 0.5


def test_the_red_flag_marks_a_set_that_the_credible_interval_contradicts():
    table, new = generated(new_rows=200)
    model, own = fit(table), new[new["shop"] == "s0"]
    assert RED_FLAG not in set(model.predict(own)["action"])
    only_events = {"thresholds": np.array([1e-6, np.inf])}
    model.businesses["s0"] = model.businesses["s0"].model_copy(update=only_events)
    predictions = model.predict(own)
    unlikely = predictions["credible_high"] < table["y"].mean()
    assert unlikely.any()
    assert ((predictions["action"] == RED_FLAG) == unlikely).all()


@pytest.mark.parametrize(("kind", "bend", "least"), [("linear", 0, 0.86), ("auto", 1, 0.8)])
def test_credible_intervals_hold_the_true_mean(kind, bend, least):
    hits = []
    for seed in range(3):
        table, new = generated("regression", 12, 100, 100, noise=0, seed=seed)
        for rows in (table, new):
            rows["y"] += bend * (rows["x0"].abs() + ((rows["x1"] > 0) & (rows["x2"] > 0)))
        table["y"] += np.random.default_rng(seed + 100).normal(size=len(table))
        predictions = fit(table, model=kind).predict(new)
        hits.append(new["y"].between(predictions["credible_low"], predictions["credible_high"]))
    assert least < np.mean(hits) < 0.97


def test_a_likely_event_is_never_called_low_risk():
    table, new = generated(new_rows=200, intercept=2.5)
    model = SmallMLModel(model="linear", epsilon=None).fit(
        table.rename(columns={"y": "churn"}), "churn", "shop"
    )
    predictions = model.predict(new)
    likely = predictions["action"][predictions["probability"] > 0.5]
    assert STILL_LIKELY in set(likely)
    assert not likely.str.startswith("Low risk").any()

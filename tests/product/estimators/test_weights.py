"""Sample and class weights, judged on held-out synthetic rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score

from smallpool import FederatedClassifier, FederatedRegressor, SmallMLModel, SmallpoolError
from tests.support.generated import generated

with_and_without_noise = pytest.mark.parametrize("epsilon", ["auto", None])


def split(table):
    return table.drop(columns="y"), table["y"]


@with_and_without_noise
@pytest.mark.parametrize(("model", "weights"), [("auto", "balanced"), ("linear", {1: 10})])
def test_class_weights_find_rare_events_and_probabilities_stay_calibrated(epsilon, model, weights):
    old, new = generated("binary", 15, 500, 3000, intercept=-5)
    X, y = split(new)
    assert y.mean() < 0.025
    plain, weighted = (
        FederatedClassifier("shop", model=model, epsilon=epsilon, class_weight=own).fit(*split(old))
        for own in (None, weights)
    )
    assert recall_score(y, weighted.predict(X)) > recall_score(y, plain.predict(X)) + 0.25
    chance = weighted.predict_proba(X)[:, 1]
    assert chance.mean() == pytest.approx(y.mean(), rel=0.2)
    bands = np.digitize(chance, np.quantile(chance, [0.8, 0.95]))
    by_band = pd.DataFrame({"chance": chance, "rate": y}).groupby(bands).mean()
    np.testing.assert_allclose(by_band["chance"], by_band["rate"], rtol=0.35)
    assert log_loss(y, chance) < 1.05 * log_loss(y, plain.predict_proba(X))
    assert np.mean([1 in own for own in weighted.predict_set(X[y == 1])]) > 0.85


@with_and_without_noise
def test_class_weights_leave_several_classes_calibrated(epsilon):
    old, new = generated("multiclass", 6, 300, 1000)
    estimator = FederatedClassifier("shop", model="linear", epsilon=epsilon, class_weight={2: 5})
    X, y = split(new)
    shares = np.bincount(y) / len(y)
    estimator.fit(*split(old))
    np.testing.assert_allclose(estimator.predict_proba(X).mean(axis=0), shares, atol=0.03)
    assert (estimator.predict(X) == 2).mean() > shares[2] + 0.1


@with_and_without_noise
@pytest.mark.parametrize("heavy", [0, 1])
def test_heavy_rows_decide_between_two_opposite_patterns(epsilon, heavy):
    """Weights of 2 and 40 would be alike if a member clipped them to 1."""
    old, new = generated("regression", 6, 300, 100)
    (X, y), sign = split(old), np.resize([1, -1], len(old))
    weight = np.where(sign == sign[heavy], 40, 2)
    estimator = FederatedRegressor("shop", model="linear", epsilon=epsilon)
    estimator.fit(X, y * sign, sample_weight=weight)
    assert estimator.score(split(new)[0], new["y"] * sign[heavy]) > 0.75


def test_without_noise_a_weight_counts_as_that_many_rows():
    old, new = generated("binary", 5, 100, 50)
    (X, y), X_new = split(old), split(new)[0]
    weight = np.random.default_rng(0).integers(1, 4, len(y))
    repeated = np.repeat(np.arange(len(y)), weight)
    estimator = FederatedClassifier("shop", model="linear", epsilon=None)
    expected = estimator.fit(X.iloc[repeated], y.iloc[repeated]).predict_proba(X_new)
    gaps = [
        np.abs(estimator.fit(X, y, own).predict_proba(X_new) - expected).mean()
        for own in (weight, None)
    ]
    assert gaps[0] < gaps[1] / 4


def test_a_row_of_weight_zero_is_as_if_absent():
    X, y = split(generated("binary", 4, 80)[0])
    keep = np.arange(len(y)) % 4 > 0
    estimator = FederatedClassifier("shop", model="linear")
    expected = estimator.fit(X[keep], y[keep]).predict_proba(X)
    found = estimator.fit(X, y.where(keep, 2), sample_weight=keep).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("weight", [[1, 2], [-1] * 90, [np.nan] * 90, [0] * 90, ["a"] * 90])
def test_bad_weights_are_refused(weight):
    with pytest.raises(SmallpoolError, match="ample weight"):
        SmallMLModel().fit(generated("binary", 3, 30)[0], "y", "shop", sample_weight=weight)

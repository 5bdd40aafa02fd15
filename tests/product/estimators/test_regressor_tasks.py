"""The regressor on counts and amounts, which are synthetic here."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score

from smallpool import FederatedRegressor, SmallpoolError
from tests.support.skewed import skewed


def regressor(task, business="shop", **options):
    return FederatedRegressor(business, task=task, model="linear", **options)


@pytest.mark.parametrize("epsilon", ["auto", None])
@pytest.mark.parametrize("task", ["count", "amount"])
def test_the_mean_is_proportional_to_the_exposure_and_intervals_cover(task, epsilon):
    X, new, truth = skewed(task, 6, 200, 300, exposure=True)
    y, happened = X.pop("y"), new.pop("y")
    fitted = regressor(task, exposure="days", epsilon=epsilon).fit(X, y)
    fitted = pickle.loads(pickle.dumps(fitted))
    assert fitted.predict(new).sum() == pytest.approx(truth.sum(), rel=0.15)
    week, fortnight = (fitted.predict(new.assign(days=days)) for days in (7, 14))
    assert np.median(fortnight / week) == pytest.approx(2)
    low, high = fitted.predict_interval(new)
    assert low.min() >= 0
    assert 0.86 < happened.between(low, high).mean() < 0.97


def test_the_exposure_is_found_by_position_and_helps_in_cross_validation():
    X = skewed("count", 4, 100, exposure=True)[0]
    y = X.pop("y")
    by_name = regressor("count", exposure="days").fit(X, y).predict(X)
    by_position = regressor("count", 4, exposure=-1).fit(X.to_numpy(), y).predict(X.to_numpy())
    np.testing.assert_allclose(by_position, by_name, rtol=1e-6)
    how = {"cv": KFold(3, shuffle=True, random_state=0), "scoring": "neg_mean_poisson_deviance"}
    exposed = cross_val_score(regressor("count", exposure="days"), X, y, **how)
    blind = cross_val_score(regressor("count"), X.drop(columns="days"), y, **how)
    assert exposed.mean() > blind.mean()


@pytest.mark.parametrize(
    ("task", "exposure", "message"),
    [
        ("binary", None, "use FederatedClassifier"),
        (None, None, "one of regression, count, amount, not None"),
        ("regression", "days", "Use the task count or amount"),
        ("count", 6, "`exposure` is the name or position of one of X's 6 columns"),
        ("count", "shop", "cannot also be the exposure"),
    ],
)
def test_a_bad_task_or_exposure_is_named(task, exposure, message):
    X = skewed("count", 3, 30, exposure=True)[0]
    with pytest.raises(SmallpoolError, match=message):
        regressor(task, exposure=exposure).fit(X.drop(columns="y"), X["y"])

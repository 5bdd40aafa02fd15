import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from smallpool_client.smallmlp.classifier import SmallMLPClassifier
from smallpool_client.smallmlp.conformal import TooFewRowsWarning
from smallpool_client.smallmlp.regressor import SmallMLPRegressor
from smallpool_shared.errors import SmallpoolError


def fan(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    return x, 2 * x[:, 0] + 0.5 * np.exp(0.8 * x[:, 0]) * rng.normal(size=rows)


def churn(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.where(rng.random(rows) < expit(1.5 * x[:, 0] - 2), "left", "stayed")


@pytest.fixture(scope="module")
def regressor():
    return SmallMLPRegressor().fit(*fan(300, 0))


@pytest.fixture(scope="module")
def classifier():
    return SmallMLPClassifier().fit(*churn(300, 0))


def covered(model, x, y):
    low, high = model.predict_interval_conformal(x)
    return (low <= y) & (y <= high)


@pytest.mark.filterwarnings("ignore:Too few calibration rows")
@pytest.mark.parametrize("method", ["spread", "kernel", "split"])
def test_intervals_cover_fresh_rows_with_few_calibration_rows(regressor, method):
    shares = [
        covered(regressor.fit_conformal(*fan(29, seed), method=method), *fan(40, seed + 999)).mean()
        for seed in range(1, 251)
    ]
    assert 0.888 < np.mean(shares) < 0.93


@pytest.mark.parametrize("method", ["spread", "kernel"])
def test_local_intervals_are_narrower_and_cover_noisy_rows_better(regressor, method):
    x, y = fan(2000, 2)
    noisy, found = x[:, 0] > 1, {}
    for name in (method, "split"):
        low, high = regressor.fit_conformal(*fan(1000, 1), method=name).predict_interval_conformal(
            x
        )
        assert np.isfinite(high).all()
        found[name] = np.median(high - low), covered(regressor, x[noisy], y[noisy]).mean()
    assert found[method][0] < 0.9 * found["split"][0]
    assert found[method][1] > found["split"][1] + 0.08


def test_a_rows_kernel_interval_does_not_depend_on_its_batch(regressor):
    regressor.fit_conformal(*fan(200, 1), method="kernel")
    x, _ = fan(1500, 2)
    together = np.array(regressor.predict_interval_conformal(x))
    np.testing.assert_allclose(regressor.predict_interval_conformal(x[::-7]), together[:, ::-7])


@pytest.mark.parametrize("method", ["spread", "kernel", "split"])
def test_too_few_rows_give_an_infinite_interval_and_say_why(regressor, method):
    regressor.fit_conformal(*fan(3, 1), method=method)
    with pytest.warns(TooFewRowsWarning, match="at least 9"):
        low, high = regressor.predict_interval_conformal(fan(5, 2)[0])
    assert np.isposinf(high).all() and np.isneginf(low).all()


def test_validation_rows_calibrate_too_and_alpha_can_change_later(regressor):
    x, y = fan(100, 1)
    whole = regressor.fit_conformal(x, y, alpha=0.2).predict_interval_conformal(x)
    regressor.fit_conformal(x[:50], y[:50], x[50:], y[50:], alpha=0.05)
    np.testing.assert_allclose(regressor.predict_interval_conformal(x, alpha=0.2), whole)
    assert (regressor.predict_interval_conformal(x)[1] > whole[1]).all()


def test_tied_scores_are_covered():
    x = np.tile([[0.0], [1.0]], (50, 1))
    y = 0.1 + 0.7 * x[:, 0]
    model = SmallMLPRegressor().fit(x, y).fit_conformal(x[:33], y[:33])
    assert all(covered(model, x[:rows], y[:rows]).all() for rows in (1, 2, 7, 100))


@pytest.mark.parametrize("method", ["per_class", "kernel", "split"])
def test_sets_hold_labels_and_by_default_cover_the_rare_one(classifier, method):
    x, y = churn(4000, 2)
    sets = classifier.fit_conformal(*churn(3000, 1), method=method).predict_set(x)
    hit = np.array([label in labels for label, labels in zip(y, sets, strict=True)])
    assert 0.88 < hit.mean() < 0.94
    assert (hit[y == "left"].mean() > 0.87) == (method == "per_class")
    assert classifier.predict_set_labels(x) == sets


def test_a_row_that_no_label_passes_for_gets_its_likeliest_and_a_flag(classifier):
    x, _ = churn(200, 2)
    classifier.fit_conformal(*churn(300, 1), alpha=0.6)
    borderline = classifier.predict_borderline(x)
    assert 0 < borderline.sum() < 200
    likeliest = classifier.predict(x[borderline])
    assert classifier.predict_set(x[borderline]) == [{label} for label in likeliest]


def test_a_class_without_calibration_rows_is_in_every_set(classifier):
    x, y = churn(100, 1)
    classifier.fit_conformal(x[y == "stayed"], y[y == "stayed"])
    with pytest.warns(TooFewRowsWarning, match="left"):
        assert all("left" in labels for labels in classifier.predict_set(x))


def test_misuse_gets_a_plain_message(classifier):
    x, y = churn(50, 1)
    for arguments, message in [
        ({"alpha": 90}, "between 0 and 1"),
        ({"method": "spread"}, "per_class, kernel, split"),
        ({"X_val": x}, "both X_val and y_val"),
        ({"X_val": x[:1], "y_val": ["paused"]}, "'paused', which fit never saw"),
    ]:
        with pytest.raises(SmallpoolError, match=message):
            classifier.fit_conformal(x, y, **arguments)


def test_refitting_discards_the_calibration():
    x, y = fan(50, 1)
    model = SmallMLPRegressor(max_epochs=2).fit(x, y).fit_conformal(x, y).fit(x, -y)
    with pytest.raises(NotFittedError, match="fit_conformal"):
        model.predict_interval_conformal(x)

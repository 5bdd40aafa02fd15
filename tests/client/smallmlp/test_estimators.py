import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import make_friedman1, make_moons
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from smallpool_client.smallmlp.classifier import SmallMLPClassifier
from smallpool_client.smallmlp.regressor import SmallMLPRegressor
from smallpool_shared.errors import SmallpoolError

ESTIMATORS = [SmallMLPClassifier, SmallMLPRegressor]
X, Y = make_moons(200, noise=0.2, random_state=0)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator(), on_skip=None)


def test_both_learn_curves_inside_a_pipeline():
    classifier = make_pipeline(StandardScaler(), SmallMLPClassifier())
    assert is_classifier(classifier)
    assert cross_val_score(classifier, X, Y, cv=2).mean() > 0.92
    regressor = make_pipeline(StandardScaler(), SmallMLPRegressor())
    x, y = make_friedman1(400, 5, noise=0.5, random_state=0)
    assert is_regressor(regressor)
    assert cross_val_score(regressor, x, y, cv=2).mean() > 0.9
    assert cross_val_score(LinearRegression(), x, y, cv=2).mean() < 0.8


def test_the_authors_recipe_is_reachable():
    theirs = {"n_members": 1, "lr": 1e-3, "batch_size": 32, "patience": 30, "averaging": 0}
    model = SmallMLPClassifier(activation="relu", alpha=4, **theirs).fit(X, Y)
    # floor(4 sqrt(200 * 2 * sqrt(2))) = 95
    assert [w.shape for w in model.network_.weights] == [(1, 2, 95), (1, 95, 66), (1, 66, 2)]
    assert (model.recipe_.weight_decay, model.recipe_.dropout) == (1 / 200, 0.1)
    assert model.score(*make_moons(500, noise=0.2, random_state=1)) > 0.92


@pytest.mark.parametrize(
    ("rows", "width", "dropout"), [(5, 16, 0.5), (30, 60, 0.2), (99, 128, 0.1)]
)
def test_classic_width_and_adaptive_dropout(rows, width, dropout):
    model = SmallMLPRegressor(width_mode="classic", dropout=None, max_epochs=1)
    recipe = model.fit(X[:rows], Y[:rows]).recipe_
    assert (recipe.widths, recipe.dropout) == ((width, width), dropout)


@pytest.mark.parametrize(
    ("mode", "low", "high"),
    [("zeros", 0, 0), ("positive", 0.1, 0.1), ("uniform", -1, 1), ("kaiming", -0.71, 0.71)],
)
def test_bias_modes(mode, low, high):
    model = SmallMLPClassifier(bias_init=mode, lr=1e-9, max_epochs=1).fit(X, Y)
    biases = model.network_.biases[0]
    assert (biases.min(), biases.max()) == pytest.approx((low, high), abs=0.05)


@pytest.mark.parametrize(
    ("rare", "class_weight", "expected"),
    [(20, None, 0.1), (20, "balanced", 0.25), (80, "balanced", 0.4)],
)
def test_class_weights_are_square_roots_and_start_above_two_to_one(rare, class_weight, expected):
    x, y = np.zeros((200, 1)), np.arange(200) < rare
    model = SmallMLPClassifier(class_weight=class_weight).fit(x, y)
    assert model.predict_proba(x[:1])[0, 1] == pytest.approx(expected, abs=0.02)


def test_training_stops_early_and_keeps_the_best_epoch():
    noise = np.random.default_rng(0).normal(size=200)
    model = SmallMLPRegressor().fit(X, noise)
    assert model.n_iter_ < 100
    best = SmallMLPRegressor(max_epochs=np.argmin(model.loss_curve_) + 1).fit(X, noise)
    np.testing.assert_array_equal(model.predict(X), best.predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fitting_leaves_global_state_alone(estimator):
    def state():
        numpy_state = np.random.get_state()
        return (
            torch.get_rng_state().tolist(),
            (numpy_state[1].tolist(), numpy_state[2]),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
        )

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    with torch.no_grad():
        before = state()
        estimator().fit(X, Y)
        assert state() == before
    torch.set_num_threads(threads)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_reordered_columns_are_refused(estimator):
    table = pd.DataFrame(X, columns=["a", "b"])
    model = estimator(max_epochs=2).fit(table, Y)
    for use in (model.predict, lambda rows: model.fit_conformal(rows, Y)):
        with pytest.raises(ValueError, match="same order"):
            use(table[["b", "a"]])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_fitted_model_holds_no_row(estimator):
    model = estimator().fit(X[:100], Y[:100]).fit_conformal(X[100:], Y[100:], method="kernel")
    stored = pickle.dumps(model)
    assert not any(value.tobytes() in stored for value in X.ravel())


def test_units_and_a_constant_column_do_not_matter():
    def forecast(scale, constant):
        x = np.column_stack([X * scale, np.full(200, 0.1)])
        model = SmallMLPRegressor().fit(x, Y * scale)
        x[:, 2] = constant
        return model.predict(x) / scale

    np.testing.assert_allclose(forecast(2.0**-40, 500), forecast(1, 0.1), atol=1e-9)


@pytest.mark.parametrize(
    "wrong",
    [{"activation": "elu"}, {"lr": 0}, {"val_frac": 1}, {"class_weight": "even"}, {"lr": 1e30}],
)
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises(SmallpoolError, match=next(iter(wrong))):
        SmallMLPClassifier(**wrong).fit(X, Y)


def test_without_torch_a_stored_network_predicts_and_fitting_names_the_extra(tmp_path):
    network = SmallMLPRegressor().fit(X, Y).network_
    (tmp_path / "network").write_bytes(network.to_bytes())
    script = """
import pathlib, sys, numpy as np
from smallpool_client.smallmlp.network import Network
from smallpool_client.smallmlp.regressor import SmallMLPRegressor
print(Network.from_bytes(pathlib.Path("network").read_bytes()).predict(np.ones((1, 2))).sum())
assert "torch" not in sys.modules
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
SmallMLPRegressor().fit(np.eye(5), np.arange(5))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert float(done.stdout) == pytest.approx(network.predict(np.ones((1, 2))).sum())
    assert "MissingExtra: SmallMLP needs the 'client' extra" in done.stderr

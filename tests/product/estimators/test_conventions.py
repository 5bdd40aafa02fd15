"""The estimators behave as scikit-learn's do, and predict what SmallMLModel does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from smallpool import (
    FederatedClassifier,
    FederatedRegressor,
    SmallMLModel,
    SmallpoolError,
    TableWarning,
)
from smallpool.synthetic import synthetic_customers
from tests.support.generated import generated

BOTH = [FederatedClassifier(model="linear"), FederatedRegressor(model="linear")]
FOLDS = KFold(3, shuffle=True, random_state=0)
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Under noise no customer may count for more than one row, so a weight of 3 is not 3 rows. "
        "Repeated rows are also dealt to other members."
    )
}


def split(table, target="y"):
    return table.drop(columns=target), table[target]


def estimator_for(task, business="shop", **options):
    kind = FederatedRegressor if task == "regression" else FederatedClassifier
    return kind(business, model="linear", **options)


@pytest.mark.filterwarnings("ignore::smallpool.TableWarning")
@parametrize_with_checks(BOTH, expected_failed_checks=lambda _: CANNOT_APPLY)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", BOTH)
def test_scikit_learns_check_of_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_default_is_private_and_equals_smallmlmodel():
    table = synthetic_customers(5, 60)
    X, y = split(table, "churned")
    estimator = FederatedClassifier(business="shop").fit(X, y)
    assert estimator.network_.pooled.settings.guarantee.is_yearly
    expected = SmallMLModel().fit(table, "churned", "shop").predict(X)
    assert estimator.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(estimator.predict_proba(X)[:, 1], expected["probability"])
    assert estimator.predict(X).tolist() == expected["prediction"].tolist()
    assert estimator.predict_set(X) == [set(own.split("|")) for own in expected["conformal_set"]]


@pytest.mark.parametrize("business", ["shop", None])
@pytest.mark.parametrize("epsilon", ["auto", None])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_sets_and_intervals_cover_new_rows(task, epsilon, business):
    old, new = generated(task, 6, 200, 300)
    if business is None:
        old, new = old.drop(columns="shop"), new.drop(columns="shop")
    estimator, (X, y) = estimator_for(task, business, epsilon=epsilon).fit(*split(old)), split(new)
    if task == "regression":
        low, high = estimator.predict_interval(X)
        covered = y.between(low, high)
        assert np.mean(high - low) < 2 * y.std()
    else:
        sets = estimator.predict_set(X)
        covered = [label in own for label, own in zip(y, sets, strict=True)]
        assert np.mean(list(map(len, sets))) < 0.85 * y.nunique()
    assert 0.86 < np.mean(covered) < 0.96


@pytest.mark.parametrize(
    "classes",
    [[7, -1], [True, False], ["stayed", "churned"], ["NA", "EU", "eu"], ["a|b", "c"], [10, 9, 2]],
)
def test_any_classes_keep_their_own_probabilities(classes):
    old, new = generated("binary" if len(classes) == 2 else "multiclass", 4, 100, 20)
    (X, y), X_new = split(old), split(new)[0]
    plain = estimator_for("binary", epsilon=None).fit(X, y)
    named = estimator_for("binary", epsilon=None).fit(X, np.array(classes)[y])
    order = np.argsort(classes)
    assert named.classes_.tolist() == sorted(classes)
    expected = plain.predict_proba(X_new)[:, order]
    np.testing.assert_allclose(named.predict_proba(X_new), expected, atol=0.01)
    assert set().union(*named.predict_set(X_new)) == set(classes)


def test_the_business_is_found_by_name_or_position_in_frames_and_arrays():
    X, y = split(generated("regression", 4, 60)[0])
    expected = estimator_for("regression", epsilon=None).fit(X, y).predict(X)
    numbered = X.assign(shop=pd.factorize(X["shop"])[0]).to_numpy(float)
    for inputs, business in ((X, 4), (X.to_numpy(), -1), (numbered, 4), (numbered.tolist(), 4)):
        estimator = estimator_for("regression", business, epsilon=None).fit(inputs, y.tolist())
        np.testing.assert_allclose(estimator.predict(inputs), expected, atol=1e-6)


@pytest.mark.parametrize(("task", "least"), [("binary", 0.7), ("regression", 0.75)])
def test_a_pipeline_can_be_cross_validated_and_searched(task, least):
    X, y = split(generated(task, 5, 150)[0])
    scaler = make_column_transformer(
        (StandardScaler(), ["x0", "x1"]), remainder="passthrough", verbose_feature_names_out=False
    )
    by_name = make_pipeline(scaler.set_output(transform="pandas"), estimator_for(task))
    assert cross_val_score(by_name, X, y, cv=FOLDS, error_score="raise").mean() > least
    search = GridSearchCV(estimator_for(task), {"epsilon": [0.05, None]}, cv=FOLDS)
    assert search.fit(X, y).best_params_ == {"epsilon": None}


def test_a_pickle_predicts_the_same_and_holds_no_rows():
    X, y = split(generated("binary", 4, 60)[0])
    estimator = estimator_for("binary").fit(X, y)
    data = pickle.dumps(estimator)
    np.testing.assert_array_equal(pickle.loads(data).predict_proba(X), estimator.predict_proba(X))
    assert sum(value.tobytes() in data for value in X["x0"].to_numpy()) < len(X) / 20


def test_an_unknown_business_is_scored_with_a_warning():
    X, y = split(generated("binary", 6, 100)[0])
    estimator = estimator_for("binary").fit(X, y)
    with pytest.warns(TableWarning, match="new: No rows"):
        assert estimator.score(X.assign(shop="new"), y) > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"business": "store"}, "store"),
        ({"business": 5}, "5 columns"),
        ({"business": 1.5}, "name or position"),
        ({"alpha": 2}, "alpha"),
        ({"epsilon": 0}, "epsilon"),
        ({"class_weight": {0: 0, 1: 1}}, "above 0"),
        ({"class_weight": "even"}, "class_weight"),
        ({"class_weight": {"fraud": 9}}, "class_weight"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_model(options, message):
    X, y = split(generated("binary", 3, 30)[0])
    estimator = estimator_for("binary").fit(X, y)
    with pytest.raises(SmallpoolError, match=message):
        estimator.set_params(**options).fit(X, y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)

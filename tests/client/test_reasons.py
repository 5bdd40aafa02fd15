import numpy as np
import pytest
import shap

from smallpool import SmallMLModel
from smallpool.synthetic import synthetic_customers
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.local.reasons import describe, explain
from smallpool_shared.schema.schema import Column
from smallpool_shared.trees.cuts import Cut, Cuts
from smallpool_shared.trees.forest import Forest
from tests.support.generated import generated


def trained(task):
    table, new = generated(task, 5, 150, 30, features=3)
    for rows in (table, new):  # an interaction, so that trees have something to find
        bump = (rows["x0"] > 0) & (rows["x1"] > 0)
        rows["y"] = rows["y"] + 2 * bump if task == "regression" else rows["y"].mask(bump, 1)
    local = SmallMLModel(epsilon=None).fit(table, "y", "shop").businesses["s0"]
    own, fresh = (to_rows(rows[rows["shop"] == "s0"], local.layout) for rows in (table, new))
    return local, own, fresh


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_reasons_add_up_to_the_prediction(task):
    local, _, rows = trained(task)
    assert local.predictor.trees
    parts, forecast = local.predictor.parts(rows.values), local.forecast(rows)
    total = parts.base + parts.columns.sum(axis=1) + parts.own_pattern
    np.testing.assert_allclose(total, forecast.scores.mean, atol=1e-9)

    # All that the columns leave over is the pull of averaging over the posterior.
    certain = forecast.scores._replace(variance=np.zeros_like(total))
    at_mean = local.family.expected(certain)
    which = forecast.expected.argmax(axis=1) if task == "multiclass" else -1
    why = explain(local, rows.values, forecast.expected)
    explained = why.base + why.columns.sum(axis=1) + why.own_pattern
    np.testing.assert_allclose(explained, at_mean[np.arange(len(rows)), which], atol=1e-4)
    np.testing.assert_allclose(
        explained + why.uncertainty, forecast.expected[np.arange(len(rows)), which]
    )


def test_linear_terms_and_curves_are_exact_shapley_values():
    local, own, rows = trained("binary")
    additive = local.predictor.model_copy(update={"trees": None, "own_pattern": None})
    explainer = shap.KernelExplainer(lambda v: additive.scores(v).mean[:, 0], own.values)
    expected = explainer.shap_values(rows.values[:5], silent=True)
    np.testing.assert_allclose(additive.parts(rows.values[:5]).columns[..., 0], expected, atol=1e-9)


def test_tree_parts_are_the_path_attributions_of_shap():
    rng = np.random.default_rng(0)
    columns, thresholds = np.array([1, 0, 1]), np.array([0.25, -0.5, -0.75])
    leaves, cover = rng.normal(size=8), rng.integers(5, 50, 8).astype(float)
    forest = Forest(
        cuts=Cuts.of([Cut(c, t) for c, t in zip(columns, thresholds, strict=True)]),
        questions=np.array([[0, 1, 2]]),
        values=leaves[None, :, None],
        cover=cover[None],
    )
    # The same tree with its nodes in heap order, where node k has children 2k + 1 and 2k + 2.
    level = np.repeat([0, 1, 2, 3], [1, 2, 4, 8])
    paths = [0]
    for node in range(7):
        paths += [paths[node], paths[node] + 2 ** level[node]]
    reach = np.arange(8) % 2 ** level[:, None] == np.array(paths)[:, None]
    left = np.where(level < 3, 2 * np.arange(15) + 1, -1)
    tree = {
        "children_left": left,
        "children_right": np.where(level < 3, left + 1, -1),
        "children_default": left,
        "features": np.append(columns, -1)[level],
        "thresholds": np.append(thresholds, 0)[level],
        "values": (reach @ (cover * leaves) / (reach @ cover))[:, None],
        "node_sample_weight": reach @ cover,
    }
    values = rng.normal(size=(50, 2))
    expected = shap.TreeExplainer({"trees": [tree]}).shap_values(values, approximate=True)
    np.testing.assert_allclose(forest.parts(values)[1][..., 0], expected, atol=1e-9)


def test_reasons_use_the_users_names_and_the_schemas_units():
    table = synthetic_customers(5, 100)
    schema = draft_schema(table, "churned", "shop")
    worded = {"unit": "days", "aliases": ("Last seen",)}
    columns = [c.model_copy(update=worded) if c.name == "recency" else c for c in schema.columns]
    model = SmallMLModel(
        model="linear", schema=schema.model_copy(update={"columns": (*columns,)}), epsilon=None
    )
    model.fit(table, "churned", "shop")
    away = table[:1].assign(recency=150).rename(columns={"recency": "Last seen"})
    reason = model.predict(away)["reasons"].item()
    assert reason.startswith("Last seen is 150 days: +")
    assert reason.count(" point") == 3


@pytest.mark.parametrize(
    ("unit", "value", "words"), [("orders", 1, "1 order"), ("days", 2, "2 days"), ("ms", 1, "1 ms")]
)
def test_a_unit_agrees_with_its_number(unit, value, words):
    column = Column(name="x", type="number", low=0, high=9, unit=unit)
    assert describe(column, value, "x") == f"x is {words}"

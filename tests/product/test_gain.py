"""Expected gain from Python and the command line, and a model's effects against a known truth."""

import numpy as np
import pandas as pd
import pytest

from smallpool import SmallMLModel, SmallpoolError, rank_by_gain
from smallpool.synthetic import synthetic_customers
from smallpool_client.local import effects
from tests.support.live import command
from tests.support.pages import trained_home

PREDICTIONS = pd.DataFrame({"prediction": "no", "probability": [0.9, 0.2, 0.5]}, index=[7, 8, 9])


def test_a_valuable_customer_outranks_a_likelier_one():
    table = pd.DataFrame({"Yearly Spend": ["$10", "$1,000.00", ""]}, index=PREDICTIONS.index)
    ranked = rank_by_gain(PREDICTIONS, table, value="yearly_spend", cost=5, success=0.5)
    assert list(ranked.index) == [8, 7, 9] and list(ranked["gain_rank"]) == [1, 2, 3]
    assert np.allclose(ranked["expected_gain"], [95, -0.5, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"value": float("nan")}, "above 0"),
        ({"value": 1, "cost": -1}, "0 or more"),
        ({"value": 1, "success": 30}, "at most 1"),
        ({"value": "spend"}, "no value column"),
        ({"value": 1, "outcome": "no"}, "three or more"),
        ({"value": "a", "table": pd.DataFrame({"a": [1, 2, 3]})}, "not for these rows"),
    ],
)
def test_a_bad_offer_is_refused(options, cause):
    with pytest.raises(SmallpoolError, match=cause):
        rank_by_gain(PREDICTIONS, **options)


def test_simulate_and_predict_add_the_gain_and_keep_the_order(tmp_path):
    table = synthetic_customers(3, 50)
    table.to_csv(data := tmp_path / "all.csv", index=False)
    trained_home(tmp_path, table, "churned").home.close()
    offer, out = (
        ("--value", "monetary", "--cost", 20, "--success", 0.4),
        tmp_path / "predictions.csv",
    )
    simulate = ("simulate", data, "--target", "churned", "--business", "shop", "--model", "linear")
    predict = ("client", "predict", data, "--home", tmp_path, "--out", out)
    for words in ((*simulate, "--out", tmp_path), predict):
        said, scored = command(*words, *offer), pd.read_csv(out)
        gains = scored["probability"] * 0.4 * table["monetary"] - 20
        assert np.allclose(scored["expected_gain"], gains, equal_nan=True)
        assert scored["gain_rank"][gains.idxmax()] == 1
        assert f"pays for {(gains > 0).sum()} of 150" in said
        with pytest.raises(SmallpoolError, match="--value"):
            command(*words, "--cost", 3)


def test_effects_find_a_known_slope_and_the_business_that_differs():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["a", "b", "c"])
    table["shop"] = np.repeat([f"s{k}" for k in range(6)], 200)
    slope = np.where(table["shop"] == "s0", 3.0, 1.0)
    table["y"] = slope * table["a"] - 0.5 * table["b"] + rng.normal(0, 0.3, 1200)
    network = SmallMLModel(model="linear", epsilon=None).fit(table, "y", "shop")
    model, rows = network.businesses["s0"], network.fits["s0"].rows
    assert list(effects.importance(model.layout, effects.amounts(model, rows))) == ["a", "b", "c"]
    before = rows.values.copy()
    low, high = effects.effect_curve(model, rows, 0, np.array([0.0, 1.0]))[:, 0]
    assert high - low == pytest.approx(3, abs=0.1) and (rows.values == before).all()
    yardstick = effects.Yardstick(network.network.newcomer.predictor, rows.values)
    ratios = yardstick.strengths(model.predictor) / yardstick.network
    assert ratios[:2] == pytest.approx([3 / (8 / 6), 1], abs=0.2)

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from smallpool import SmallMLModel, SmallpoolError
from smallpool.synthetic import synthetic_customers
from tests.support.generated import generated

COLUMNS = {
    "binary": ["probability", "credible_low", "credible_high", "conformal_set"],
    "multiclass": ["probability_0", "probability_1", "probability_2", "conformal_set"],
    "regression": ["credible_low", "credible_high", "conformal_low", "conformal_high"],
}


def fit(table, **options):
    return SmallMLModel(**{"epsilon": None} | options).fit(table, "y", "shop")


@pytest.fixture(scope="module")
def customers():
    table = synthetic_customers(6, 80)
    return table, SmallMLModel(epsilon=None).fit(table, "churned", "shop")


@pytest.mark.parametrize("task", COLUMNS)
def test_predictions_keep_order_and_index_and_survive_saving(task, tmp_path):
    table, new = generated(task, 4, 60, 10)
    new = new.sample(frac=1, random_state=0).set_axis(list("ab") * 20)
    model = fit(table)
    predictions = model.predict(new)
    assert list(predictions) == ["shop", "prediction", *COLUMNS[task], "action", "reasons"]
    assert predictions["prediction"].dtype == table["y"].dtype
    one_by_one = pd.concat([model.predict(new.iloc[[k]]) for k in range(len(new))])
    pd.testing.assert_frame_equal(predictions, one_by_one)
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(SmallMLModel.load(tmp_path / "model").predict(new), predictions)
    assert list(model.predict(new[:0])) == list(predictions)


def test_a_saved_model_holds_no_rows(customers, tmp_path):
    table, model = customers
    model.save(tmp_path / "model")
    data = (tmp_path / "model").read_bytes()
    assert b"synthetic-" not in data
    spends = table["monetary"].dropna()
    assert sum(np.float64(v).tobytes() in data for v in spends[spends % 1 > 0]) < len(spends) / 10


def test_identifiers_are_kept_and_not_learned_from(customers):
    table, model = customers
    predictions = model.predict(table.assign(customer_id=table["customer_id"][::-1].to_numpy()))
    assert list(predictions)[:2] == ["customer_id", "shop"]
    assert predictions["probability"].equals(model.predict(table)["probability"])
    assert set(predictions["prediction"]) == {"yes", "no"}
    assert predictions["action"].str.contains("contact this customer").any()


def test_an_unseen_category_counts_as_the_average(customers):
    table, model = customers
    rows = table.iloc[[0] * 4].assign(plan=["monthly", "yearly", "pay as you go", "lifetime"])
    *known, unseen = model.predict(rows)["probability"]
    assert min(known) < unseen < max(known)


def test_a_missing_column_or_a_wrong_unit_is_refused(customers):
    table, model = customers
    with pytest.raises(SmallpoolError, match="lack 'recency'"):
        model.predict(table.drop(columns="recency"))
    with pytest.raises(SmallpoolError, match=r"'monetary'.*unit"):
        model.predict(table.assign(monetary=table["monetary"] * 1000))


def test_a_business_that_took_no_part_gets_the_model_and_adapts_it():
    table, new = generated(businesses=10, new_rows=500, spread=0.7)
    own = new[new["shop"] == "s0"]
    model = fit(table[table["shop"] != "s0"], model="linear")
    at_once = model.predict(own)
    adapted = model.adapt(table[table["shop"] == "s0"]).predict(own)
    assert roc_auc_score(own["y"], at_once["probability"]) > 0.65
    assert log_loss(own["y"], adapted["probability"]) < log_loss(own["y"], at_once["probability"])
    widths = [(p["credible_high"] - p["credible_low"]).mean() for p in (adapted, at_once)]
    assert widths[0] < widths[1]


AWKWARD = {
    "a business with no events": lambda t: t.assign(y=t["y"] * (t["shop"] != "s0")),
    "a separating column": lambda t: t.assign(sign=t["y"] * 2.5 + t["x1"].abs() / 100),
    "a constant column": lambda t: t.assign(same=7.0, word="a", nothing=np.nan),
    "duplicate columns": lambda t: t.assign(copy=t["x0"], again=t["x0"]),
    "a column that one business lacks": lambda t: t.assign(x0=t["x0"].mask(t["shop"] == "s1")),
    "huge and tiny units": lambda t: t.assign(x0=t["x0"] * 1e12, x1=t["x1"] * 1e-9),
    "a wild value": lambda t: t.assign(x0=t["x0"].mask(t.index == 3, 1e9)),
    "a business with five rows": lambda t: t.assign(shop=t["shop"].mask(t.index < 5, "tiny")),
    "more columns than rows": lambda t: t.join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(len(t), 70)), t.index).add_prefix("n")
    ),
}


@pytest.mark.parametrize("kind", ["linear", "auto"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_just_works(case, kind):
    table = AWKWARD[case](generated(businesses=6, rows=160)[0])
    is_old = table.groupby("shop").cumcount() < 60
    predictions = fit(table[is_old], model=kind).predict(table[~is_old])
    # The linear model fits a coefficient to each of the 70 columns of noise, from 360 rows.
    least = 0.68 if (case, kind) == ("more columns than rows", "linear") else 0.7
    assert roc_auc_score(table["y"][~is_old], predictions["probability"]) > least
    assert predictions["probability"].between(0, 1).all()
    assert (predictions["credible_low"] <= predictions["credible_high"]).all()


def test_rows_with_a_blank_outcome_are_not_learned_from():
    table, new = generated(new_rows=10)
    mixed = pd.concat([table, table[:50].assign(y=np.nan)], ignore_index=True)
    expected = fit(table, model="linear").predict(new)["probability"]
    actual = fit(mixed, model="linear").predict(new)["probability"]
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"alpha": 1.5}, "alpha"), ({"model": "deep"}, "model"), ({"transport": "post"}, "transport")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(SmallpoolError, match=message):
        fit(generated()[0], **options)


def test_loading_something_else_is_a_clean_error(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for name in ("table.csv", "absent"):
        with pytest.raises(SmallpoolError, match="model"):
            SmallMLModel.load(tmp_path / name)


def test_doubtful_rows_to_score_are_named():
    table, new = generated("binary", 4, 60, 10)
    table["plan"], new["plan"] = np.resize(["basic", "plus"], len(table)), "basic"
    model = fit(table, model="linear")
    assert not model.predict(new).attrs["notes"]
    (note,) = model.predict(new.assign(plan="gold")).attrs["notes"]
    assert "'plan' holds 'gold' in 40 of its rows" in note
    assert model.predict(new.assign(shop="s11")).attrs["notes"][0].startswith("s11: No rows")


@pytest.mark.parametrize("lowest", [0, -1])
def test_forecasts_go_below_zero_only_if_outcomes_do(lowest):
    table, new = generated("regression", 4, 60, 100)
    table["y"] = table["y"].clip(lowest).mask(table.index == 0, -0.5)  # one refund
    predictions = fit(table, model="linear").predict(new)
    least = predictions[["prediction", "credible_low", "conformal_low"]].min()
    assert (least == 0).all() if lowest == 0 else (least < 0).all()

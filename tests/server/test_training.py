import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from smallpool import SmallMLModel
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_shared.model.encoder import Form
from tests.support.generated import covered, generated


def fit(table, **options):
    return SmallMLModel(**{"epsilon": None} | options).fit(table, "y", "shop")


def test_federated_equals_centralised():
    """Given the spread and noise levels, the normal hierarchy is one weighted ridge regression."""
    # Not to rounding: training also averages over its doubt about the spread.
    table, new = generated("regression", 5, 40, 10, noise=[0.3, 0.5, 0.5, 1, 2])
    model = fit(table, model="linear")
    pooled, shops = model.pooled, list(model.businesses)

    def design(rows):
        x = pooled.encoder.encode(to_rows(rows, pooled.layout).values)
        return np.hstack([x, *(x * (rows["shop"] == shop).to_numpy()[:, None] for shop in shops)])

    x = design(table)
    weights = (
        table["shop"].map({k: 1 / v.dispersion for k, v in model.businesses.items()}).to_numpy()
    )
    variances = np.r_[25, np.ones(4), np.tile(pooled.population.between_variance, 5)]
    y = pooled.family.standardised(table["y"].to_numpy())
    beta = np.linalg.solve(x.T * weights @ x + np.diag(1 / variances), x.T * weights @ y)
    central = pooled.encoder.target_centre + pooled.encoder.target_scale * design(new) @ beta
    np.testing.assert_allclose(model.predict(new)["prediction"], central, atol=0.04)


def test_scales_are_those_of_all_rows_together():
    table, _ = generated("regression")
    table["x0"] = 1000 + 50 * table["x0"].clip(-2, 2)
    table.loc[::7, "x0"] = np.nan
    table["kind"] = np.resize(["a", "a", "a", "b"], len(table))
    encoder = fit(table, model="linear").pooled.encoder
    features = {(f.form, f.column, f.a): f for f in encoder.features()}
    assert features[Form.LINEAR, 0, 0].centre == pytest.approx(table["x0"].mean())
    assert features[Form.LINEAR, 0, 0].scale == pytest.approx(table["x0"].std(ddof=0))
    assert features[Form.BLANK, 0, 0].centre == pytest.approx(table["x0"].isna().mean())
    assert features[Form.EQUALS, 4, 1][-2:] == pytest.approx((0.25, 1.0))
    assert (Form.BLANK, 1, 0) not in features
    assert encoder.target_scale == pytest.approx(table["y"].std(ddof=0), rel=0.01)


@pytest.mark.parametrize("kind", ["linear", "auto"])
@pytest.mark.parametrize(("spread", "low", "high"), [(0.0, 0.0, 0.17), (0.6, 0.4, 0.8)])
def test_the_spread_between_businesses_is_learned(kind, spread, low, high):
    table, _ = generated(businesses=15, rows=150, spread=spread)
    learned = fit(table, model=kind).pooled.population.between_variance[1:5]
    assert low <= learned.mean() ** 0.5 <= high


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_shuffled_labels_score_a_half(kind):
    table, new = generated(new_rows=400)
    rng = np.random.default_rng(0)
    table["y"], new["y"] = rng.permutation(table["y"]), rng.permutation(new["y"])
    predictions = fit(table, model=kind).predict(new)
    assert roc_auc_score(new["y"], predictions["probability"]) == pytest.approx(0.5, abs=0.03)
    assert covered(predictions, new["y"]).mean() > 0.85


def test_auto_learns_a_curve_that_linear_cannot():
    table, new = generated("regression", new_rows=100, noise=0.3)
    for rows in (table, new):
        rows["y"] += 2 * rows["x0"].abs()
    errors = {
        kind: (fit(table, model=kind).predict(new)["prediction"] - new["y"]).std()
        for kind in ("linear", "auto")
    }
    assert errors["auto"] < 0.45 < 1.1 < errors["linear"]


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_a_date_gives_a_trend_and_a_season(kind):
    days = np.tile(np.arange(0, 1000, 7), 4)
    truth = days / 500 + np.sin(2 * np.pi * days / 365.25)
    table = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-06") + pd.to_timedelta(days, "D"),
            "shop": np.repeat(list("abcd"), len(days) // 4),
            "y": truth + np.random.default_rng(0).normal(0, 0.2, len(days)),
        }
    )
    future = days > 800
    forecast = fit(table[~future], model=kind).predict(table[future])["prediction"]
    assert np.abs(forecast - truth[future]).mean() < 0.15


def test_a_business_may_lack_a_class():
    table, new = generated("multiclass", new_rows=200)
    table = table[(table["shop"] != "s0") | (table["y"] != 2)]
    model = fit(table)
    predictions = model.predict(new)
    chances = predictions[[f"probability_{k}" for k in range(3)]]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    own = new[new["shop"] == "s0"]
    elsewhere = model.predict(own.assign(shop="s1"))["probability_2"]
    assert 0 < chances.loc[own.index, "probability_2"].mean() < 0.9 * elsewhere.mean()
    others, columns = new["shop"] != "s0", ["x0", "x1", "x2", "x3"]
    central = LogisticRegression().fit(table[columns], table["y"]).predict_proba(new[columns])
    assert log_loss(new["y"][others], chances[others]) < log_loss(new["y"][others], central[others])


def test_rare_events_are_neither_overfitted_nor_missed():
    table, new = generated(
        businesses=15, rows=200, new_rows=1500, features=40, spread=0.03, intercept=-5.6
    )
    predictions = fit(table).predict(new)
    probability = predictions["probability"].to_numpy()
    logit = np.log(probability / (1 - probability))[:, None]
    assert 0.7 < LogisticRegression(C=1e6).fit(logit, new["y"]).coef_[0, 0] < 1.4
    assert probability.mean() == pytest.approx(table["y"].mean(), rel=0.25)
    assert covered(predictions, new["y"])[new["y"] == 1].mean() > 0.8


def test_a_small_network_is_warned():
    notes = " ".join(fit(generated(businesses=4, rows=50)[0], model="linear").notes)
    assert "has 4 businesses" in notes
    assert "50 rows" in notes
    assert not fit(generated(businesses=10)[0], model="linear").pooled.warnings


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_a_few_months_give_a_weekly_season_but_no_yearly_one(kind):
    table, _ = generated("regression", 4, 100)
    table["day"] = np.tile(pd.date_range("2024-01-01", periods=100), 4)
    encoder = fit(table, model=kind).pooled.encoder
    assert encoder.a[encoder.form == Form.WAVE].max() == 7


def test_businesses_with_a_lone_event_do_not_flatten_the_slopes():
    """Many events are their business's only one, and so are never shared as they are."""
    table, _ = generated(businesses=120, rows=80, features=2, spread=0, intercept=-5.7)
    events = table.groupby("shop")["y"].sum()
    assert (events == 1).sum() > events.sum() / 4
    ours = fit(table, model="linear").pooled.population.mean[0, 1:]
    central = LogisticRegression().fit(table[["x0", "x1"]], table["y"]).coef_[0]
    assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(central), rel=0.15)


def test_intervals_widen_past_the_last_week_number():
    table, new = generated("regression", 8, 100, 1, spread=0, noise=0.2)
    walks = np.random.default_rng(0).normal(0, 0.1, (8, 100)).cumsum(axis=1)
    table = table.assign(y=table["y"] + walks.ravel(), week_no=np.tile(range(100), 8))

    drafted = draft_schema(table, "y", "shop")
    *others, week_no = drafted.columns
    unstated = (*others, week_no.model_copy(update={"counts_time": False}))

    def widening(schema):
        model = fit(table, schema=schema)
        now, later = (model.predict(new.assign(week_no=week)) for week in (95, 140))
        return np.divide(*((p["conformal_high"] - p["conformal_low"]).mean() for p in (later, now)))

    assert (
        widening(drafted) > 1.5 * widening(drafted.model_copy(update={"columns": unstated})) > 1.5
    )


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_a_far_larger_shop_gets_larger_effects(kind):
    table, new = generated("regression", 12, 60, 200, features=12, spread=0, intercept=0, noise=2)
    for rows in (table, new):
        rows["y"] *= np.where(rows["shop"] == "s0", 30, 1)
    new = new[new["shop"] == "s0"]
    forecasts = fit(table, model=kind).predict(new)["prediction"]
    assert (
        1 - ((forecasts - new["y"]) ** 2).mean() / new["y"].var() > 0.12
    )  # 0.04 at the others' scale

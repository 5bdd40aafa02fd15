"""Each registered family, with noise and without, through all that people read."""

import io
import re
from contextlib import closing
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.special import softmax
from sklearn import metrics

from smallpool import SmallMLModel, SmallpoolError
from smallpool.evaluation.baselines import baseline
from smallpool.priors.objectives import OBJECTIVES
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.monitoring.fairness import fairness_report
from smallpool_client.monitoring.fairness_text import render_fairness
from smallpool_client.monitoring.health import health
from smallpool_client.monitoring.monitor import Monitor
from smallpool_server.console.app import Console
from smallpool_server.console.effects import population_effects
from smallpool_server.operator.network import Network
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.web.access import page_token
from tests.support.browser import browser, check_layout, page  # noqa: F401
from tests.support.generated import covered
from tests.support.monitored import blank
from tests.support.pages import list_of, text_of, trained_home, visiting

# For each task: the mean of the last output at a score, and an outcome drawn from that mean.
MEANS = {
    "binary": lambda f: 1 / (1 + np.exp(-2 * f)),
    "multiclass": lambda f: softmax(np.outer(f, [-2, 0, 2]), axis=1)[:, -1],
    "regression": lambda f: 50 + 10 * f,
    "count": lambda f: 4 * np.exp(f),
    "amount": lambda f: 80 * np.exp(f),
}
DRAWS = {
    "binary": lambda rng, f, mean: (rng.random(len(f)) < mean).astype(int),
    "multiclass": lambda rng, f, _: (np.outer(f, [-2, 0, 2]) + rng.gumbel(size=(len(f), 3))).argmax(
        1
    ),
    "regression": lambda rng, f, mean: rng.normal(mean, 5),
    "count": lambda rng, f, mean: rng.poisson(mean * rng.gamma(10, 0.1, len(f))),
    "amount": lambda rng, f, mean: (rng.random(len(f)) < 0.8) * rng.gamma(4, mean / 3.2),
}
# The error that gains refer to: its column, its name, and scikit-learn's figure.
LOG_LOSS = ("log_loss", "log loss", metrics.log_loss)
ERRORS = {
    "binary": LOG_LOSS,
    "multiclass": LOG_LOSS,
    "regression": ("rmse", "RMSE", metrics.root_mean_squared_error),
    "count": ("poisson_deviance", "Poisson deviance", metrics.mean_poisson_deviance),
    "amount": (
        "tweedie_deviance",
        "Tweedie deviance",
        partial(metrics.mean_tweedie_deviance, power=1.5),
    ),
}
LABELLED = ("binary", "multiclass")
GARBLED = re.compile(r"\bnan\b|\binf\b|None")

every_family = pytest.mark.parametrize("task", FAMILIES)
both_ways = pytest.mark.parametrize("epsilon", ["auto", None], ids=["private", "no noise"])
pytestmark = pytest.mark.filterwarnings("ignore::smallpool_shared.errors.TableWarning")


def synthetic(task, rows, seed=0):
    """Six like shops. x2 does not matter, and `days` is the exposure of a family that has one."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(3)).add_prefix("x")
    f = (0.6 * table["x0"] - 0.3 * table["x1"]).to_numpy()
    mean = MEANS[task](f)
    if family_type(task).takes_exposure:
        table["days"] = rng.integers(5, 16, rows)
        mean = mean * table["days"].to_numpy() / 10
    return table.assign(shop=np.resize(list("abcdef"), rows), y=DRAWS[task](rng, f, mean))


def schema_of(task):
    schema = draft_schema(synthetic(task, 1200), "y", "shop", task)
    exposure = "days" * family_type(task).takes_exposure
    return schema.model_copy(
        update={"target": schema.target.model_copy(update={"exposure": exposure})}
    )


@cache
def evaluated(task, epsilon):
    model = SmallMLModel(schema=schema_of(task), epsilon=epsilon, model="linear")
    return model, model.evaluate(synthetic(task, 1200), "y", "shop", folds=3)


@every_family
@both_ways
def test_evaluation_and_report(task, epsilon, tmp_path, page):  # noqa: F811
    (model, result), (key, name, error) = evaluated(task, epsilon), ERRORS[task]
    own, alone = result.overall.loc["network"], result.overall.loc["alone"]
    assert own[key] == pytest.approx(
        error(result.held.y, result.held.expected["network"].squeeze())
    )
    assert alone["gain"] == pytest.approx(1 - own[key] / alone[key])
    assert abs(result.overall.loc["pooled", "gain"]) < 0.08
    assert 0.87 < own["coverage"] < 0.96
    assert 0.8 < own["calibration_slope"] < 1.25
    assert ("auc" in own, "set_size" in own, "mae" not in own) == (task in LABELLED,) * 3
    assert name.lower() in str(result).lower() and not GARBLED.search(str(result))
    for tested in ((), (result,)):
        model.save_report(tmp_path / "report.html", *tested)
        page.goto((tmp_path / "report.html").as_uri())
        text = page.inner_text("body")
        assert f"share of the error ({name})" in text and not GARBLED.search(text)
        assert ("AUC" in text, "set of outcomes" in text, "an interval," not in text) == (
            task in LABELLED,
        ) * 3
        assert ("Two kinds of doubt" in text) == (task == "binary")
        assert page.inner_text("#importance th") == "x0"
    assert f"{own['coverage']:.1%}" in text
    check_layout(page, f"report-{task}-{epsilon}")


@every_family
@both_ways
def test_monitoring(task, epsilon, tmp_path):
    model, known = evaluated(task, epsilon)[0], synthetic(task, 1200)[::6]
    local, seen = model.businesses["a"], [known]

    def follow(table):
        monitor.record(1, local, blank(to_rows(table, local.layout)))
        seen.append(table)
        monitor.see_data(to_rows(pd.concat(seen), local.layout))
        return health(monitor)

    with Monitor(tmp_path) as monitor:
        monitor.see_data(rows := to_rows(known, local.layout))
        monitor.see_model(1, local, rows)
        new = synthetic(task, 400, seed=1).assign(shop="a", area=["north", "south"] * 200)
        found, predictions = follow(new), model.predict(new)
        holds = covered(predictions, new["y"])
        assert found.recent.coverage.value == pytest.approx(holds.mean())
        assert not found.alerts
        report = fairness_report(monitor, new, "area")
        north = report.groups[0]
        assert north.coverage.value == pytest.approx(holds[::2].mean())
        assert "too few" not in render_fairness(report)
        assert (north.auc is None, north.flagged is None) == (
            task not in LABELLED,
            task != "binary",
        )
        if task not in LABELLED:
            misses = (predictions["prediction"] - new["y"])[::2]
            assert (north.bias.value, north.error.value**2) == pytest.approx(
                (misses.mean(), (misses**2).mean())
            )

        # An export whose main column has turned round, and another has moved.
        changed = synthetic(task, 800, seed=2).eval("x0 = -x0\nx2 = x2 + 2")
        monitor.record(1, local, blank(to_rows(changed, local.layout)))
        assert [item.column for item in health(monitor).drift if item.has_drifted] == ["x2"]
        assert {"coverage", "accuracy"} <= {alert.name for alert in follow(changed).alerts}


@every_family
@both_ways
def test_page_and_endpoint(task, epsilon, tmp_path):
    business = trained_home(
        tmp_path, synthetic(task, 1200), "y", schema=schema_of(task), epsilon=epsilon
    )
    new = synthetic(task, 30, seed=1).drop(columns=["shop", "y"])
    stake = {"binary": "probability", "multiclass": "probability_2"}.get(task, "prediction")
    measure = "Chance that y is" if task in LABELLED else "Forecast of y"
    with visiting(business) as client:
        answer = client.post("/api/predict", json={"customers": new.to_dict("records")})
        told = pd.DataFrame(answer.json()["predictions"])
        truth = (
            MEANS[task]((0.6 * new["x0"] - 0.3 * new["x1"]).to_numpy()) * new.get("days", 10) / 10
        )
        assert metrics.r2_score(truth, told[stake]) > 0.85
        listed = text_of(list_of(client, new))
        assert f"30 {'customers' if task in LABELLED else 'rows'}, ranked" in listed
        exported = pd.read_csv(io.BytesIO(client.get("/export.csv?outcome=2").content))
        assert exported[stake].tolist() == pytest.approx(sorted(told[stake], reverse=True))

        one, row = client.get("/customers/4"), told.loc[4]
        *lines, total = map(
            float, re.findall(r'class="number">([-+.\d]+)', one.text.partition('id="reasons"')[2])
        )
        figure = 100 * row.filter(like="probability").max() if task in LABELLED else row[stake]
        assert sum(lines) == pytest.approx(total) == pytest.approx(figure, rel=0.01, abs=0.051)
        if task == "count":
            interval = f"{row['conformal_low']:.0f} to {row['conformal_high']:.0f} "
            assert interval in text_of(one) and interval in listed
        drivers, gained = (text_of(client.get(path)) for path in ("/drivers", "/gained"))
        assert all(measure in text for text in (listed, text_of(one), drivers))
        assert ("percentage points" in drivers) == (task in LABELLED)
        assert f"Error is {ERRORS[task][1]}" in gained
        assert "No column differs" in text_of(client.get("/health"))
        assert not GARBLED.search(listed + text_of(one) + drivers + gained)


@every_family
@both_ways
def test_console_effects(task, epsilon, tmp_path):
    pooled = evaluated(task, epsilon)[0].pooled
    output = max(len(pooled.layout.target.labels) - 1, 0)
    first, *others = population_effects(pooled, output)
    truth = MEANS[task](0.6 * np.array([float(level) for level in first.outcomes]))
    assert (first.name, first.is_clear) == ("x0", True)
    assert list(first.outcomes.values()) == pytest.approx(truth, abs=0.15 * np.ptp(truth))
    assert (others[0].name, others[0].is_clear) == ("x1", True)
    with closing(Network.create(tmp_path, pooled.layout, "127.0.0.1:7443")) as network:
        network.versions.publish(pooled)
        headers = {"Authorization": f"Bearer {page_token(network.home)}", "Accept": "text/html"}
        console = TestClient(Console(network).site.guarded, "http://127.0.0.1", headers=headers)
        shown = console.get(f"/effects?label={output}")
        assert console.get(f"/effects?label={output + 1}").status_code == 400
    figures = re.findall(r'class="number">([.\d]+)(%?)', shown.text)[: len(truth)]
    read = [float(number) / (100 if percent else 1) for number, percent in figures]
    assert read == pytest.approx(list(first.outcomes.values()), abs=0.04 * np.ptp(truth))
    assert ("the chance that y is" if task in LABELLED else "the forecast of y") in text_of(shown)
    assert ("where days is" in text_of(shown)) == family_type(task).takes_exposure


@every_family
@both_ways
def test_a_column_that_does_not_matter_is_seldom_called_clear(task, epsilon):
    """At the 5% aimed for, more than two in six would happen twice in a thousand."""
    alarms = 0
    for seed in range(6):
        model = SmallMLModel(schema=schema_of(task), epsilon=epsilon, model="linear", seed=seed)
        effects = population_effects(model.fit(synthetic(task, 1200, seed), "y", "shop").pooled, 0)
        alarms += any(effect.is_clear for effect in effects if effect.name == "x2")
    assert alarms <= 2


@pytest.mark.parametrize("task", ["count", "amount"])
def test_a_rivals_trees_find_an_interaction_in_the_rate(task):
    table, rng = synthetic(task, 1500), np.random.default_rng(0)
    f = np.sign(table["x0"] * table["x1"]).to_numpy()
    mean = MEANS[task](f) * table["days"].to_numpy() / 10
    schema, table["y"] = schema_of(task), DRAWS[task](rng, f, mean)
    rows, new = to_rows(table[:1000], schema), to_rows(table[1000:], schema)
    found = baseline(schema, rows, new.values, True, 0, None)[:, 0]
    assert found.min() > 0
    assert metrics.r2_score(mean[1000:], found) > 0.7


@every_family
def test_a_prior_is_built_or_refused_by_name(task):
    assert (task in OBJECTIVES) == family_type(task).takes_prior
    if task not in OBJECTIVES:
        public = synthetic(task, 300, seed=1).drop(columns="shop")
        with pytest.raises(SmallpoolError, match="binary or regression"):
            SmallMLModel(task=task).fit(synthetic(task, 300), "y", "shop", public=[public])


@pytest.mark.parametrize("task", ["count", "amount"])
def test_mcmc_names_the_tasks_that_it_knows(task):
    with pytest.raises(SmallpoolError, match="binary, multiclass, regression"):
        SmallMLModel(task=task, inference="mcmc").fit(synthetic(task, 300), "y", "shop")

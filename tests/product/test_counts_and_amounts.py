"""Counts, amounts and uneven noise, on held-out rows of synthetic networks."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from smallpool import SmallMLModel, SmallpoolError
from smallpool.cli.main import app
from smallpool_client.files.drafting.schema_file import read_schema
from tests.support.generated import covered, generated
from tests.support.skewed import skewed

with_and_without_noise = pytest.mark.parametrize("epsilon", [None, "auto"])


@with_and_without_noise
@pytest.mark.parametrize("exposure", [None, "days"])
@pytest.mark.parametrize(("task", "level"), [("count", 1.0), ("amount", 4.0)])
def test_the_mean_is_right_and_better_than_a_regressions(task, level, exposure, epsilon):
    table, new, truth = skewed(task, level=level, exposure=bool(exposure))
    model = SmallMLModel(exposure=exposure, epsilon=epsilon).fit(table, "y", "shop")
    plain = SmallMLModel(task="regression", epsilon=epsilon).fit(table, "y", "shop")
    found, straight = model.predict(new), plain.predict(new)
    assert model.pooled.layout.target.task == task
    assert found["prediction"].sum() == pytest.approx(truth.sum(), rel=0.07)
    assert 0.87 < covered(found, new["y"]).mean() < 0.94
    assert found["prediction"].between(found["conformal_low"], found["conformal_high"]).all()
    assert found["conformal_low"].min() >= 0
    errors = [(one["prediction"] - truth).abs().mean() for one in (found, straight)]
    assert errors[0] < 0.8 * errors[1]


@pytest.fixture(scope="module")
def exposed():
    table, new, _ = skewed("count", 5, 80, 10, exposure=True)
    return SmallMLModel(exposure="days", epsilon=None).fit(table, "y", "shop"), table, new


def test_the_mean_is_proportional_to_the_exposure(exposed, tmp_path):
    model, _, new = exposed
    model.save(tmp_path / "saved")
    once = model.predict(new.assign(days=10))
    twice = SmallMLModel.load(tmp_path / "saved").predict(new.assign(days=20))
    np.testing.assert_allclose(twice["prediction"], 2 * once["prediction"])
    assert twice["reasons"].str.contains("days is 20: +", regex=False).mean() > 0.9
    closed = model.predict(new.assign(days=0, y=0))
    np.testing.assert_allclose(closed[["prediction", "conformal_high"]], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": -1}, {"task": "count"}, "index 0.*not a count"),
        ({"y": 0.5}, {"task": "count"}, "not a count"),
        ({"y": -1}, {"task": "amount"}, "not an amount"),
        ({"days": -1}, {"exposure": "days"}, "cannot be negative"),
        ({"days": 0, "y": 2}, {"exposure": "days"}, "'days' is zero"),
        ({}, {"exposure": "days", "task": "regression"}, "cannot have an exposure"),
        ({}, {"exposure": "y"}, "cannot also be the exposure"),
        ({}, {"exposure": "dyas"}, "Did you mean 'days'"),
        ({}, {"task": "count", "inference": "mcmc"}, "count"),
    ],
)
def test_what_cannot_be_is_refused(exposed, change, options, message):
    table = exposed[1].astype({"y": float})
    table.loc[0, list(change)] = list(change.values())
    with pytest.raises(SmallpoolError, match=message):
        SmallMLModel(epsilon=None, **options).fit(table, "y", "shop")


@with_and_without_noise
@pytest.mark.parametrize("task", ["count", "amount"])
def test_a_business_with_only_zeros_expects_little(task, epsilon):
    table, new, _ = skewed(task, new_rows=50)
    table.loc[table["shop"] == "s0", "y"] = 0
    found = SmallMLModel(task=task, epsilon=epsilon).fit(table, "y", "shop").predict(new)
    means = found["prediction"].groupby(new["shop"]).mean()
    assert 0 < means["s0"] < 0.1 * means.drop("s0").min()
    assert covered(found, new["y"])[new["shop"] != "s0"].mean() > 0.85


def test_the_commands_say_what_they_decided(exposed, tmp_path):
    data, runner = tmp_path / "sales.csv", CliRunner()
    exposed[1].to_csv(data, index=False)
    common = [str(data), "--target", "y", "--business", "shop", "--exposure", "days", "--out"]
    for command, out in [
        (["schema", "draft"], "schema.toml"),
        (["simulate", "--model", "linear"], "simulated"),
        (["evaluate", "--model", "linear", "--folds", "2"], "evaluated"),
    ]:
        result = runner.invoke(app, [*command, *common, str(tmp_path / out)])
        assert result.exit_code == 0, result.output
        said = " ".join(result.output.split())
        assert "'y' is read as a count" in said
        assert "exposure 'days'" in said
    target = read_schema(tmp_path / "schema.toml").target
    assert (target.task, target.exposure) == ("count", "days")


@with_and_without_noise
def test_no_name_changes_the_model(epsilon):
    table, _, _ = skewed("count", 5, 60, 0, level=-0.3)
    table["week"] = table.groupby("shop").cumcount()
    results = []
    for target, week in [("orders", "week"), ("bookings", "week_id"), ("covers", "semana")]:
        named = table.rename(columns={"y": target, "week": week})
        model = SmallMLModel(epsilon=epsilon).fit(named, target, "shop")
        assert model.pooled.layout.columns[-1].counts_time
        results.append(model.predict(named).select_dtypes("number"))
    for other in results[1:]:
        pd.testing.assert_frame_equal(other, results[0])
    assert results[0]["prediction"].sum() == pytest.approx(table["y"].sum(), rel=0.1)


@with_and_without_noise
@pytest.mark.parametrize("calibration", ["auto", "split"])
def test_intervals_widen_where_the_outcome_is_noisier(calibration, epsilon):
    table, new = generated("regression", 8, 150, 500, noise=0.2)
    rng = np.random.default_rng(1)
    for rows in (table, new):
        rows["online"] = rng.random(len(rows)) < 0.5
        rows["y"] += rng.normal(size=len(rows)) * np.where(rows["online"], 1.5, 0.3)
    model = SmallMLModel(model="linear", calibration=calibration, epsilon=epsilon)
    found = model.fit(table, "y", "shop").predict(new)
    widths = (found["conformal_high"] - found["conformal_low"]).groupby(new["online"]).mean()
    assert widths[True] > 2 * widths[False]
    assert covered(found, new["y"]).groupby(new["online"]).mean().between(0.86, 0.96).all()


def test_even_noise_keeps_one_factor_for_all_rows():
    table, _ = generated("regression", 30, 100, features=10)
    model = SmallMLModel(model="linear", epsilon=None).fit(table, "y", "shop")
    assert sum(own.inflation.clues is not None for own in model.businesses.values()) <= 3

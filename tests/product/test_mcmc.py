"""EP against NUTS on the same model. Compiling is slow, so each task keeps one shape."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from smallpool import SmallMLModel, SmallpoolError
from smallpool.reference.options import Sampling
from smallpool.results import summary, write_results
from smallpool_shared.families.values import Scores
from smallpool_shared.schema.schema import Target
from tests.support.generated import covered, generated

SHORT = Sampling(chains=2, warmup=150, draws=150)


@cache
def both(task, sigma):
    """The two models, each one's predictions for new rows, and those rows."""
    businesses, draws = {"binary": (15, 1500), "regression": (15, 1000)}.get(task, (6, 400))
    noise = np.linspace(0.5, 1.5, businesses)
    table, new = generated(task, businesses, 100, 100, features=5, spread=sigma, noise=noise)
    sampling = Sampling(warmup=200, draws=draws)
    nuts = SmallMLModel(inference="mcmc", sampling=sampling).fit(table, "y", "shop")
    ep = SmallMLModel(epsilon=None, model="linear").fit(table, "y", "shop")
    return nuts, ep, nuts.predict(new), ep.predict(new), new


def gaps(first, second):
    return (first.select_dtypes(float) - second.select_dtypes(float)).abs()


@pytest.mark.parametrize("sigma", [0.4, 0.0])
def test_ep_agrees_with_nuts_on_probabilities(sigma):
    nuts, ep, sampled, approximated, _ = both("binary", sigma)
    assert nuts.posterior.diagnostics.converged
    assert nuts.posterior.draws("sigma").mean() == pytest.approx(sigma, abs=0.1)
    gap = gaps(sampled, approximated)
    assert 0 < gap["probability"].mean() <= 0.003
    assert gap["probability"].max() <= 0.02
    assert gap[["credible_low", "credible_high"]].mean().max() <= 0.01
    assert ep.pooled.inference_rounds <= 6


def test_ep_agrees_with_nuts_on_a_number_with_a_noise_level_for_each_business():
    nuts, ep, sampled, approximated, new = both("regression", 0.4)
    gap = gaps(sampled, approximated) / new["y"].std()
    assert 0 < gap["prediction"].mean() <= 0.003
    assert gap["prediction"].max() <= 0.02
    assert gap.mean().max() <= 0.01
    noises = [[own.dispersion for own in model.businesses.values()] for model in (nuts, ep)]
    np.testing.assert_allclose(*noises, rtol=0.05)
    assert ep.pooled.inference_rounds <= 6


def test_ep_is_close_to_nuts_on_three_classes():
    """EP treats the classes' coefficients as independent, so it finds too small a spread."""
    _, _, sampled, approximated, new = both("multiclass", 0.4)
    gap = gaps(sampled, approximated).to_numpy()
    assert 0 < gap.mean() <= 0.02
    assert gap.max() <= 0.1
    by_nuts, by_ep = (log_loss(new["y"], p.select_dtypes(float)) for p in (sampled, approximated))
    assert by_ep <= by_nuts + 0.005


@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_predictions_have_the_usual_columns_and_cover_new_rows(task):
    _, _, sampled, approximated, new = both(task, 0.4)
    assert list(sampled) == list(approximated)
    assert 0.87 <= covered(sampled, new["y"]).mean() <= 0.94


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_reweighted_draws_leave_a_row_out_as_ep_does(task):
    nuts, ep, *_ = both(task, 0.4)
    for name, own in nuts.fits.items():
        by_ep = ep.fits[name].together.unseen.mean
        in_sample = own.used.predictor.scores(own.rows.values).mean
        assert np.abs(own.used.unseen.mean - by_ep).mean() < np.abs(in_sample - by_ep).mean() / 3


def test_a_row_too_influential_to_reweight_keeps_its_score_from_ep():
    from smallpool.reference.left_out import leave_out

    draws = np.random.default_rng(0).normal(size=(2000, 1, 1))
    x, by_ep = np.array([[0.1], [30.0]]), Scores(np.full((2, 1), 7.0), np.ones((2, 1)))
    target = Target(name="y", task="binary", labels=("0", "1"))
    found = leave_out(target, x, np.ones(2), draws, np.ones(2000), by_ep)
    assert found.doubtful == 1
    assert found.scores.mean[:, 0] == pytest.approx([0, 7], abs=0.05)
    assert found.expected[:, 1] == pytest.approx([0.5, 1], abs=0.01)


def test_a_saved_model_predicts_from_the_same_draws(tmp_path):
    nuts, _, sampled, _, new = both("multiclass", 0.4)
    nuts.save(tmp_path / "model")
    pd.testing.assert_frame_equal(SmallMLModel.load(tmp_path / "model").predict(new), sampled)


def test_the_folder_gets_the_posterior_as_netcdf_and_the_diagnostics(tmp_path):
    import xarray

    nuts, _, sampled, *_ = both("multiclass", 0.4)
    write_results(nuts, sampled, tmp_path)
    with xarray.open_datatree(tmp_path / "posterior.nc") as saved:
        assert set(saved.children) == {"posterior", "sample_stats"}
        own = saved["posterior"]["beta"].sel(business="s2", block="1", feature="x0")
        np.testing.assert_array_equal(own.to_numpy().ravel(), nuts.businesses["s2"].draws[:, 1, 1])
    assert "R-hat" in "".join(summary(nuts, sampled))
    assert "R-hat" in (tmp_path / "report.html").read_text()


def test_split_calibration_keeps_rows_from_the_sampler_and_short_chains_are_flagged():
    table, new = generated("binary", 15, 100, 100, features=5)
    table.loc[table["shop"] == "s3", "y"] = np.nan
    model = SmallMLModel(inference="mcmc", sampling=SHORT, calibration="split")
    predictions = model.fit(table, "y", "shop").predict(new)
    assert 0.7 < model.pooled.rows / table["y"].count() < 0.8
    assert covered(predictions, new["y"]).mean() >= 0.88
    assert any("not mixed well" in note for note in model.notes)


@pytest.mark.parametrize(
    ("options", "cause"), [({"epsilon": 1.0}, "--epsilon"), ({"transport": "grpc"}, "'grpc'")]
)
def test_mcmc_is_refused_where_it_would_break_a_promise(options, cause):
    with pytest.raises(SmallpoolError, match=cause):
        SmallMLModel(inference="mcmc", **options)


def test_a_network_too_large_to_sample_is_refused(monkeypatch):
    monkeypatch.setattr("smallpool.reference.sampler.MOST_COEFFICIENTS", 10)
    with pytest.raises(SmallpoolError, match="15 coefficients"):
        SmallMLModel(inference="mcmc").fit(generated(businesses=3)[0], "y", "shop")


def test_a_missing_extra_is_named(tmp_path):
    generated(businesses=3)[0].to_csv(tmp_path / "data.csv", index=False)
    script = "import sys; sys.modules['arviz'] = None; from smallpool.cli.main import main; main()"
    words = ["simulate", "data.csv", "--target", "y", "--business", "shop", "--inference", "mcmc"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "'mcmc' extra" in done.stderr

"""What every family promises, checked against the plain formula or by simulation."""

import numpy as np
import pytest
from scipy.stats import nbinom

from smallpool_shared.families.count import Count
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.families.values import Observations, OutcomeScale, Scores
from smallpool_shared.families.words import WORDS
from smallpool_shared.inference import ep
from smallpool_shared.inference.coefficients import Coefficients

ROWS = 400
every_task = pytest.mark.parametrize("task", FAMILIES)
numeric = pytest.mark.parametrize("task", ["regression", "count", "amount"])


def example(task, rows=ROWS):
    """A scaled family, outcomes, and scores."""
    rng, kind = np.random.default_rng(0), family_type(task)
    labels = tuple("abc"[: kind.label_counts[-1]])
    family = kind(labels, -50.0, 500.0).scaled(OutcomeScale(-0.5, 8.0, 2.0))
    y = rng.integers(len(labels), size=rows) if labels else rng.negative_binomial(1, 0.2, rows)
    exposure = rng.uniform(0.5, 4, rows) if kind.takes_exposure else None
    f = rng.normal(size=(rows, family.blocks))
    return family, Observations(y.astype(float), exposure), f


def predictive_of(task, rows=ROWS):
    family, observed, f = example(task, rows)
    return family.predict(Scores(f, np.full_like(f, 0.1)), 0.6, observed.exposure, 1.2), observed.y


def test_every_family_has_words():
    assert WORDS.keys() == FAMILIES.keys()


@every_task
def test_derivatives_are_those_of_the_loss(task):
    family, observed, f = example(task)
    gradient, curvature = family.derivatives(observed, f)
    for block, step in enumerate(1e-4 * np.eye(family.blocks)):
        below, at, above = (family.loss_at(observed, f + k * step) for k in (-1, 0, 1))
        np.testing.assert_allclose((below - above) / 2e-4, gradient[:, block], atol=1e-5)
        np.testing.assert_allclose((below - 2 * at + above) / 1e-8, curvature[:, block], atol=1e-4)
        assert at.min() >= 0


@every_task
def test_the_loss_on_the_networks_scale_is_the_loss_in_the_targets_units(task):
    family, observed, f = example(task)
    plain = family.loss_of(observed.y, family.expected(Scores.known(f), observed.exposure))
    np.testing.assert_allclose(family.loss(observed, Scores.known(f)) * family.loss_unit, plain)


@every_task
@pytest.mark.parametrize("delta", [1e-3, 0.7, 50.0])
@pytest.mark.parametrize("size", [1.0, 1e6])
def test_a_bounded_residual_is_bounded_and_ignores_other_rows(task, delta, size):
    family, observed, f = example(task)
    whole = family.bounded_residual(observed, size * f, delta)
    assert np.linalg.norm([whole.values, whole.slopes], axis=2).max() <= 1 + 1e-12
    few = family.bounded_residual(observed.take(slice(3)), size * f[:3], delta)
    np.testing.assert_array_equal(few.values, whole.values[:3])


def test_clipping_does_not_bias_a_rare_event():
    family = Count().scaled(OutcomeScale(np.log(0.02), 1.02))
    residuals = family.bounded_residual(Observations(np.arange(2.0)), np.zeros((2, 1)), 0.1)
    assert residuals.values[:, 0] @ [1 - 0.0204, 0.0204] == pytest.approx(0, abs=1e-12)


@every_task
def test_a_row_of_weight_w_fits_like_w_copies(task, monkeypatch):
    monkeypatch.setattr(ep, "_SETTLED", 1e-9)
    (family, observed, _), rng = example(task, 40), np.random.default_rng(1)
    x, weight = rng.normal(size=(40, 3)), rng.integers(0, 5, 40)
    root = np.tile(np.eye(3), (family.blocks, 1, 1))
    prior, copies = Coefficients(mean=0 * root[:, 0], root=root), np.repeat(np.arange(40), weight)
    weighted, copied = (
        ep.posterior(rows, prior, ep.fit_sites(family, rows, own, prior, sweeps=100).sites)
        for rows, own in [
            (x, Observations(observed.y, observed.exposure, 1.0 * weight)),
            (x[copies], observed.take(copies)),
        ]
    )
    np.testing.assert_allclose(weighted.scores(x), copied.scores(x), atol=1e-5)


@every_task
@pytest.mark.parametrize("threshold", [1.3, 2.5, np.inf])
def test_a_region_holds_the_outcomes_that_conform(task, threshold):
    predictive, y = predictive_of(task)
    region = predictive.region(np.array([threshold]))
    np.testing.assert_array_equal(region.covers(y), predictive.nonconformity(y) <= threshold)
    stored = predictive.family.region_from(region.array)
    np.testing.assert_array_equal(stored.size, region.size)


@numeric
def test_quantiles_have_the_mean_and_the_variance(task):
    predictive, _ = predictive_of(task, 5)
    draws = np.array([predictive.quantile(level) for level in (np.arange(2000) + 0.5) / 2000])
    np.testing.assert_allclose(draws.mean(axis=0), predictive.mean[:, 0], rtol=0.01)
    np.testing.assert_allclose(draws.var(axis=0), predictive.variance, rtol=0.05)


def test_a_counts_quantiles_are_the_negative_binomials():
    predictive, _ = predictive_of("count")
    mean, p = predictive.mean[:, 0], predictive.mean[:, 0] / predictive.variance
    for level in (0.05, 0.5, 0.999):
        expected = nbinom.ppf(level, mean * p / (1 - p), p)
        np.testing.assert_array_equal(predictive.quantile(level), expected)


@every_task
def test_the_null_model_of_a_histogram_gives_the_outcomes_mean(task):
    family, observed, _ = example(task, 5000)
    y, edges = observed.y, family.bin_edges()
    shares = np.bincount(np.searchsorted(edges[1:-1], y), minlength=len(edges) - 1) / len(y)
    summary = family.summarise(edges, shares)
    family = family.scaled(family.scale_for(summary))
    null = family.expected(Scores.known(family.null_scores(summary.label_shares)[None]))[0]
    np.testing.assert_allclose(null, shares if family.labels else y.mean(), rtol=0.15)

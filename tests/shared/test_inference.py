"""Each fast path of the mathematics, against the plain formula."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

from smallpool_shared.families.base import Family
from smallpool_shared.families.logistic import Logistic
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.softmax import Softmax
from smallpool_shared.families.values import Observations, Scores, Sites
from smallpool_shared.inference import conformal
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import business_prior, fit_sites, posterior, variance_evidence
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import pack, unpack
from smallpool_shared.model.population import Population

SHAPES = pytest.mark.parametrize(("n", "p"), [(30, 5), (5, 12)])


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    sites = Sites(rng.uniform(0.1, 1, (n, 1)), rng.normal(size=(n, 1)))
    prior = Coefficients(mean=rng.normal(size=(1, p)), root=rng.normal(size=(1, p, p)) / p**0.5)
    return rng.normal(size=(n, p)), sites, prior, rng.uniform(0.1, 1, p)


def natural(x, sites):
    return x.T @ (sites.precision * x), x.T @ sites.shift[:, 0]


@SHAPES
def test_factor_integrates_the_business_out(n, p):
    x, sites, _, variance = problem(n, p)
    curvature, shift = natural(x, sites)
    factor = Factor.of(x, sites, variance, (0.3, 2.0), "")
    for node, gain, log_scale in zip(
        factor.nodes, factor.gains(), factor.log_scales(), strict=True
    ):
        d = np.diag(node * variance)
        shrink = np.linalg.inv(np.eye(p) + curvature @ d)
        precision, pulled = factor.natural(0, gain[0])
        np.testing.assert_allclose(precision, shrink @ curvature, atol=1e-9)
        np.testing.assert_allclose(pulled, shrink @ shift, atol=1e-9)
        fit = shift @ np.linalg.solve(np.linalg.inv(d) + curvature, shift)
        assert log_scale == pytest.approx((fit + np.linalg.slogdet(shrink)[1]) / 2)
        np.testing.assert_array_equal(unpack(pack(precision), p), precision)


@SHAPES
def test_a_business_takes_its_own_part_out(n, p):
    x, sites, _, variance = problem(n, p)
    factor = Factor.of(x, sites, variance, (1.0,), "query")
    precision, shift = factor.natural(0, factor.gains()[0, 0])
    others_mean, whole = np.arange(p) / p, precision + 2 * np.eye(p)
    mean = np.linalg.solve(whole, shift + 2 * others_mean)
    population = Population(
        mean=mean[None],
        precision=whole[None],
        between_variance=variance,
        source="query",
        weights=(1.0,),
    )
    prior = business_prior(population, factor)
    np.testing.assert_allclose(prior.mean[0], others_mean, atol=1e-9)
    np.testing.assert_allclose(prior.root[0] @ prior.root[0].T, np.diag(0.5 + variance), atol=1e-9)
    stale = factor.model_copy(update={"source": "another query"})
    np.testing.assert_allclose(business_prior(population, stale).mean[0], mean)


@SHAPES
def test_posterior_is_prior_times_sites(n, p):
    x, sites, prior, _ = problem(n, p)
    curvature, shift = natural(x, sites)
    before = np.linalg.inv(prior.root[0] @ prior.root[0].T)
    covariance = np.linalg.inv(before + curvature)
    fitted = posterior(x, prior, sites)
    np.testing.assert_allclose(fitted.root[0] @ fitted.root[0].T, covariance, atol=1e-8)
    np.testing.assert_allclose(fitted.mean[0], covariance @ (before @ prior.mean[0] + shift))


@SHAPES
def test_cavities_are_leave_one_out_predictions(n, p):
    x, sites, prior, _ = problem(n, p)
    left_out = fit_sites(Logistic(), x, Observations(np.zeros(n)), prior, sites, sweeps=1).left_out
    for row in range(n):
        rest = np.arange(n) != row
        refit = posterior(x[rest], prior, Sites(sites.precision[rest], sites.shift[rest]))
        np.testing.assert_allclose(
            np.ravel(refit.scores(x[[row]])), np.ravel(left_out)[[row, n + row]], atol=1e-6
        )


@SHAPES
def test_variance_evidence_is_the_slope_of_the_log_evidence(n, p):
    x, sites, prior, _ = problem(n, p)

    def log_evidence(extra):
        covariance = x @ (prior.root[0] @ prior.root[0].T + np.diag(extra)) @ x.T
        noise = np.diag(1 / sites.precision[:, 0])
        belief = multivariate_normal(x @ prior.mean[0], covariance + noise)
        return belief.logpdf((sites.shift / sites.precision)[:, 0])

    slopes = [(log_evidence(1e-6 * e) - log_evidence(-1e-6 * e)) / 2e-6 for e in np.eye(p)]
    pull, room = variance_evidence(x, prior, sites)
    np.testing.assert_allclose((pull - room) / 2, slopes, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("blocks", "tolerance"), [(1, 0.01), (3, 0.06)])
@pytest.mark.parametrize("y", [0, 1])
def test_sites_match_the_moments_of_cavity_times_likelihood(blocks, tolerance, y):
    family = Logistic() if blocks == 1 else Softmax(("a", "b", "c"))
    cavity = Scores(np.array([[0.7, -1.0, 0.2][:blocks]]), np.array([[1.2, 0.5, 0.8][:blocks]]))
    f = np.random.default_rng(0).normal(cavity.mean, cavity.variance**0.5, (400_000, blocks))
    chances = np.c_[expit(-f), expit(f)] if blocks == 1 else softmax(f, axis=1)
    mean = np.average(f, axis=0, weights=chances[:, y])
    variance = np.average((f - mean) ** 2, axis=0, weights=chances[:, y])
    sites = family.better_sites(Observations(np.array([float(y)])), cavity, None)
    matched = 1 / (1 / cavity.variance + sites.precision)
    np.testing.assert_allclose(matched[0], variance, atol=tolerance)
    centre = matched * (cavity.mean / cavity.variance + sites.shift)
    np.testing.assert_allclose(centre[0], mean, atol=tolerance)
    np.testing.assert_allclose(family.expected(cavity)[0], chances.mean(0), atol=tolerance / 4)


@pytest.mark.parametrize("variance", [0.1, 5.9, 6.1, 100.0, 5000.0])
@pytest.mark.parametrize("mean", [-60.0, -4.0, 0.5, 9.0])
def test_logistic_moments_hold_for_wide_and_far_beliefs(mean, variance):
    f = mean + np.linspace(-12, 12, 200_001) * variance**0.5
    belief = np.exp(-((f - mean) ** 2) / (2 * variance))
    tilted = belief * expit(f)
    centre = np.average(f, weights=tilted)
    cavity = Scores(np.array([[mean]]), np.array([[variance]]))
    assert Logistic().expected(cavity)[0, 1] == pytest.approx(tilted.sum() / belief.sum(), rel=2e-3)
    sites = Logistic().better_sites(Observations(np.ones(1)), cavity, None)
    matched = 1 / (1 / variance + sites.precision.item())
    assert matched == pytest.approx(np.average((f - centre) ** 2, weights=tilted), rel=0.01)
    assert matched * (mean / variance + sites.shift.item()) == pytest.approx(centre, abs=0.01)


@pytest.mark.parametrize("noise", [0.01, 1.0])
def test_the_noise_level_allows_for_what_the_fit_used_up(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 300))
    y = x @ rng.normal(0, 1, 300) + rng.normal(0, noise**0.5, 600)
    prior = Coefficients(mean=np.zeros((1, 300)), root=np.eye(300)[None])
    assert fit_sites(Normal(), x, Observations(y), prior).sites.dispersion == pytest.approx(
        noise, rel=0.2
    )


@pytest.mark.parametrize(("count", "expected"), [(8, np.inf), (9, 9.0), (19, 18.0), (100, 91.0)])
def test_the_threshold_has_the_conformal_rank(count, expected):
    assert conformal.threshold(np.arange(count, 0.0, -1), alpha=0.1) == expected


@pytest.mark.parametrize(("unseen", "rank"), [(1, 91), (10, 99), (12, None)])
def test_a_histogram_threshold_is_just_above_the_exact_one(unseen, rank):
    scores = np.geomspace(0.001, 50, 100)
    counts = conformal.histogram(conformal.Calibration(scores, np.ones(100, dtype=np.int64)), 2)
    empty, found = conformal.histogram_thresholds(counts, 0.1, unseen)
    assert empty == np.inf
    assert found == np.inf if rank is None else 1 <= found / scores[rank - 1] < 1.012


def test_the_inverse_link_is_the_expected_outcome_of_a_known_score():
    f = np.linspace(-6, 6, 10).reshape(5, 2)
    np.testing.assert_allclose(Logistic().inverse_link(f), expit(f))
    np.testing.assert_allclose(Family.inverse_link(Logistic(), f), expit(f))
    np.testing.assert_array_equal(Normal().inverse_link(f), f)

"""Where a business starts from when it adapts a model that was trained with noise."""

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.clipping import clip_rows
from smallpool_shared.families.base import Family
from smallpool_shared.folds import held_out
from smallpool_shared.inference.ep import business_prior, fit_sites
from smallpool_shared.model.encoder import Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.population import Population
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.rows import Rows

_STEPS, _LEVEL_STEPS = 4, 12
_FEWEST_TO_AVERAGE, _ROWS_TO_AVERAGE = 10, 2000
# Multiples of the variance of slopes between businesses, and their log prior odds.
_WIDENINGS, _LOG_ODDS = np.array([1.0, 8.0, 80.0]), np.array([0.0, -0.5, -2.0])


def private_start(model: PooledModel, release: Release, rows: Rows, counted: Rows) -> PooledModel:
    """`model` without the `counted` rows, so that leave-one-out scores at home stay honest."""
    mean = _without(model, release, counted.take(~held_out(counted, model.settings)))
    population = model.population.model_copy(update={"mean": mean})
    rows = rows.take(~held_out(rows, model.settings))
    x = model.encoder.encode(rows.values)
    usual = x if len(rows) >= _FEWEST_TO_AVERAGE else _like_the_network(release.covariance)
    population = _at_its_rates(model.family, _widened(model, population, rows, x), usual)
    return model.model_copy(update={"population": population})


def _without(model: PooledModel, release: Release, rows: Rows) -> Floats:
    """
    Solves m = mu - influence g(m) by half steps, where g is these rows' gradient around their own
    level. Each has the weight that it had in the sums.
    """
    family, published = model.family, model.population.mean
    x, observed = model.encoder.encode(rows.values), model.layout.observations(rows)
    z, weights = clip_rows(x @ release.preconditioner.T), observed.weights[:, None]

    def pulls(scores: Floats) -> Floats:
        return weights * family.bounded_residual(observed, scores, release.huber_delta).values

    scores, level, mean = x @ published.T, np.zeros(family.blocks), published
    for _ in range(_LEVEL_STEPS):
        mean_pull = pulls(scores + level).sum(axis=0) / (weights.sum() + 1)
        level += family.slope_unit(release.huber_delta) * mean_pull
    for step in range(_STEPS):
        gradient = pulls(x @ mean.T + level).T @ z
        target = published - np.einsum("kij,kj->ki", release.influence, gradient)
        mean = (mean + target) / 2 if step else target
    return mean


def _widened(model: PooledModel, population: Population, rows: Rows, x: Floats) -> Population:
    """
    The network learns how far levels differ, but cannot afford to for slopes. So each business
    takes the posterior mean of the log widening, from its own leave-one-out losses.
    """
    if len(rows) < 2:
        return population
    family, observed = model.family, model.layout.observations(rows)
    between = population.between_variance
    is_drift = model.encoder.follows_time(model.layout) & (model.encoder.form == Form.RAMP)
    is_slope = (model.encoder.form != Form.INTERCEPT) & ~is_drift

    def wider(factor: float) -> Population:
        variance = np.where(is_slope, factor * between, between)
        return population.model_copy(update={"between_variance": variance})

    sites, losses = None, []
    for factor in _WIDENINGS:
        sites, left_out = fit_sites(family, x, observed, business_prior(wider(factor), None), sites)
        losses.append(family.total_loss(observed, left_out))
    odds = family.relative_likelihood(np.array(losses), observed) * np.exp(_LOG_ODDS)
    return wider(float(np.exp(np.average(np.log(_WIDENINGS), weights=odds))))


def _like_the_network(moments: Floats) -> Floats:
    """Normal rows (n, p) with the second moments E[x x'] (p, p), whose first feature is 1."""
    mean = moments[0] / moments[0, 0]
    return np.random.default_rng(0).multivariate_normal(
        mean, moments - np.outer(moments[0], mean), _ROWS_TO_AVERAGE, "ignore", method="eigh"
    )


def _at_its_rates(family: Family, population: Population, x: Floats) -> Population:
    """
    The noisy fit gets the rates right at known scores. Averaging over a score's variance would
    then raise a rare outcome's chance, so the intercepts move to undo that.
    """
    scores = business_prior(population, None).scores(x[:_ROWS_TO_AVERAGE])
    wanted = family.null_scores(family.expected_at(scores.mean).mean(axis=0) + 1e-12)
    shift = np.zeros(family.blocks)
    for _ in range(_STEPS):
        averaged = family.expected(scores._replace(mean=scores.mean + shift)).mean(axis=0)
        shift = shift + wanted - family.null_scores(averaged + 1e-12)
    mean = population.mean.copy()
    mean[:, 0] += shift
    return population.model_copy(update={"mean": mean})

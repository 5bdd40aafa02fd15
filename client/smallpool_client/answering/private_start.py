"""Where a business starts from when it adapts a model that was trained under epsilon."""

import numpy as np

from smallpool_client.answering.noisy import within_ranges
from smallpool_shared.arrays import Floats
from smallpool_shared.clipping import clip_rows
from smallpool_shared.inference.ep import business_prior, fit_sites
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.population import Population
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import held_out

_STEPS = 4
_WIDENINGS = (10.0, 100.0)  # of the variance between businesses


def private_start(model: PooledModel, release: Release, rows: Rows, counted: Rows) -> PooledModel:
    """`model` without the `counted` rows, so that leave-one-out scores at home stay honest."""
    mean = _without(model, release, within_ranges(counted, model.layout))
    population = model.population.model_copy(update={"mean": mean})
    population = _widened(model, population, rows.take(~held_out(rows, model.settings)))
    return model.model_copy(update={"population": population})


def _without(model: PooledModel, release: Release, rows: Rows) -> Floats:
    """Solves m = mu - influence g(m), where g is these rows' gradient, by half steps."""
    family, published = model.family, model.population.mean
    x, observed = model.encoder.encode(rows.values), model.layout.observations(rows)
    z, mean = clip_rows(x * release.stretch), published
    for step in range(_STEPS):
        gradient = family.bounded_residual(observed, x @ mean.T, release.huber_delta).values.T @ z
        target = published - np.einsum("kij,kj->ki", release.influence, gradient)
        mean = (mean + target) / 2 if step else target
    return mean


def _widened(model: PooledModel, population: Population, rows: Rows) -> Population:
    """The network cannot afford to learn how far businesses differ, so each one finds out."""
    if len(rows) < 2:
        return population
    family = model.family
    x, observed = model.encoder.encode(rows.values), model.layout.observations(rows)

    def losses(candidate: Population) -> Floats:
        fit = fit_sites(family, x, observed, business_prior(candidate, None))
        return family.loss(observed, fit.left_out)

    best, least = population, losses(population)
    for widening in _WIDENINGS:
        wider = population.model_copy(
            update={"between_variance": widening * population.between_variance}
        )
        loss = losses(wider)
        if (least - loss).mean() <= (least - loss).std() / np.sqrt(len(x)):
            break
        best, least = wider, loss
    return best

"""Two ways to fit a business's rows: with the network, and alone."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.predictor import Predictor
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import business_prior, fit_sites, posterior
from smallpool_shared.inference.factor import Factor
from smallpool_shared.likelihoods.base import Scores, Sites
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import folds_of
from smallpool_shared.wire.records import Floats

_CROSS_FOLDS = 5
_ALONE_SCALES = (0.1, 0.3, 1.0)
_ALONE_INTERCEPT_SCALE = 2.5


class OwnFit(NamedTuple):
    predictor: Predictor
    sites: Sites
    unseen: Scores  # each row's score from a fit that left it out


def fit_with_network(model: PooledModel, rows: Rows, own: Factor | None) -> OwnFit:
    return _fit(model, rows, [business_prior(model.population, own)])


def fit_alone(model: PooledModel, rows: Rows) -> OwnFit:
    """A ridge model of the same features, with the penalty that predicts best."""
    blocks, width = model.population.mean.shape
    scales = (np.append(_ALONE_INTERCEPT_SCALE, np.full(width - 1, s)) for s in _ALONE_SCALES)
    priors = [
        Coefficients(mean=np.zeros((blocks, width)), root=np.tile(np.diag(s), (blocks, 1, 1)))
        for s in scales
    ]
    return _fit(model, rows, priors)


def _fit(model: PooledModel, rows: Rows, priors: list[Coefficients]) -> OwnFit:
    likelihood = likelihood_for(model.layout.target)
    x, y = model.encoder.encode(rows.values), model.encoder.encode_target(rows.y)
    fits = [(prior, fit_sites(likelihood, x, y, prior)) for prior in priors]
    prior, (sites, unseen) = min(fits, key=lambda fit: likelihood.loss(y, fit[1].left_out).sum())
    if model.settings.calibration == "cross":
        folds = folds_of(rows.keys, model.settings.seed, _CROSS_FOLDS)
        for fold in np.unique(folds):
            fit, out = folds != fold, folds == fold
            fold_sites = fit_sites(likelihood, x[fit], y[fit], prior).sites
            scores = posterior(x[fit], prior, fold_sites).scores(x[out])
            unseen.mean[out], unseen.variance[out] = scores
    predictor = Predictor(
        encoder=model.encoder, coefficients=posterior(x, prior, sites), typical=_typical(x)
    )
    return OwnFit(predictor, sites, unseen)


def _typical(x: Floats) -> Floats:
    """The network's average, where the business's own would be little more than a row."""
    typical: Floats = x.mean(axis=0) if len(x) >= 10 else np.eye(x.shape[1])[0]
    return typical

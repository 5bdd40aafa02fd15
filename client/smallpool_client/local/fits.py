"""Two ways to fit a business's rows: with the network, and alone."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.own_trees import OwnTrees, fit_strength
from smallpool_client.local.predictor import Predictor
from smallpool_shared.arrays import Floats
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import business_prior, fit_sites, posterior
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import cholesky
from smallpool_shared.likelihoods.base import Scores, Sites
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import folds_of
from smallpool_shared.trees.blend import OwnLanes, SharedTrees
from smallpool_shared.trees.lanes import FoldedRows

_CROSS_FOLDS = 5
_ALONE_SCALES = (0.1, 0.3, 1.0)
_ALONE_INTERCEPT_SCALE = 2.5
_FEWEST_TO_AVERAGE = 10
_SIZE_SD = 5.0
_LARGE = 2.0  # a business's variance of the outcome, over the whole network's


class OwnFit(NamedTuple):
    predictor: Predictor
    sites: Sites
    unseen: Scores  # each row's score from a fit that left it out


def fit_with_network(model: PooledModel, rows: Rows, own: Factor | None) -> OwnFit:
    def fit_under(prior: Coefficients) -> OwnFit:
        fit = _fit(model, rows, [prior])
        return _with_trees(model, model.trees, rows, fit) if model.trees else fit

    prior = business_prior(model.population, own)
    usual, y = fit_under(prior), model.encoder.encode_target(rows.y)
    if model.layout.target.labels or len(y) < _FEWEST_TO_AVERAGE or y.var() < _LARGE:
        return usual
    loss = likelihood_for(model.layout.target).loss
    return min(usual, fit_under(_of_any_size(prior)), key=lambda fit: loss(y, fit.unseen).sum())


def _of_any_size(prior: Coefficients) -> Coefficients:
    """
    A promotion sells 100 more at a large shop and 1 more at a small one, which a normal spread
    between businesses cannot hold. Adding _SIZE_SD^2 m m' to the covariance, for the prior's slopes
    m, lets all of them grow or shrink together.
    """
    root = np.column_stack([prior.root[0], _SIZE_SD * np.append(0, prior.mean[0, 1:])])
    return Coefficients(mean=prior.mean, root=cholesky(root @ root.T)[None])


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
    base = model.encoder.base if len(rows) >= _FEWEST_TO_AVERAGE else None
    predictor = Predictor(
        encoder=model.encoder,
        coefficients=posterior(x, prior, sites),
        typical=_typical(x),
        typical_base=base.score_parts(rows.values).mean(axis=0) if base else None,
    )
    return OwnFit(predictor, sites, unseen)


def _with_trees(model: PooledModel, trees: SharedTrees, rows: Rows, fit: OwnFit) -> OwnFit:
    y = model.encoder.encode_target(rows.y)
    folded = FoldedRows.of(model.layout.target, rows, y, model.settings.seed, fit.sites)
    lanes = OwnLanes.fit(trees, rows.values, folded, fit.unseen)
    parts = trees.averaged.parts(rows.values)[1]
    typical = parts.mean(axis=0) if len(rows) >= _FEWEST_TO_AVERAGE else np.zeros(parts.shape[1:])
    strength, unseen = fit_strength(folded, fit.unseen, lanes.unseen(trees.weights, fit.unseen))
    own = OwnTrees(shared=trees, strength=strength, levels=lanes.levels, typical=typical)
    predictor = fit.predictor.model_copy(update={"trees": own})
    return OwnFit(predictor, fit.sites, unseen)


def _typical(x: Floats) -> Floats:
    """The network's average, where the business's own would be little more than a row."""
    typical: Floats = x.mean(axis=0) if len(x) >= _FEWEST_TO_AVERAGE else np.eye(x.shape[1])[0]
    return typical

"""Two ways to fit a business's rows: with the network, and alone."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.own_trees import OwnTrees, fit_strength
from smallpool_client.local.predictor import Predictor
from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Scores
from smallpool_shared.folds import folds_of
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import business_prior, fit_sites, posterior
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import cholesky
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.trees.blend import OwnBoosters, SharedTrees
from smallpool_shared.trees.boosters import FoldedRows

_CROSS_FOLDS = 5
_ALONE_SCALES = (0.1, 0.3, 1.0)
_ALONE_INTERCEPT_SCALE = 2.5
_FEWEST_TO_AVERAGE = 10
_SIZE_SD = 5.0


class OwnFit(NamedTuple):
    predictor: Predictor
    dispersion: float
    unseen: Scores  # each row's score from a fit that left it out


def fit_with_network(model: PooledModel, rows: Rows, own: Factor | None) -> OwnFit:
    def fit_under(prior: Coefficients) -> OwnFit:
        fit = _fit(model, rows, [prior])
        return _with_trees(model, model.trees, rows, fit) if model.trees else fit

    prior = business_prior(model.population, own)
    usual, family, observed = fit_under(prior), model.family, model.layout.observations(rows)
    if len(rows) < _FEWEST_TO_AVERAGE or not family.is_outsized(observed):
        return usual
    larger = fit_under(_of_any_size(prior))
    return min(usual, larger, key=lambda fit: family.total_loss(observed, fit.unseen))


def _of_any_size(prior: Coefficients) -> Coefficients:
    """
    A promotion sells 100 more at a large shop and 1 more at a small one, which normal random
    effects cannot hold. Adding _SIZE_SD^2 m m' to the covariance, for the prior's slopes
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
    family, observed = model.family, model.layout.observations(rows)
    x = model.encoder.encode(rows.values)
    fits = [(prior, fit_sites(family, x, observed, prior)) for prior in priors]
    prior, (sites, unseen) = min(fits, key=lambda fit: family.total_loss(observed, fit[1].left_out))
    if model.settings.calibration == "cross":
        folds = folds_of(rows.keys, model.settings.seed, _CROSS_FOLDS)
        for fold in np.unique(folds):
            fit, out = folds != fold, folds == fold
            fold_sites = fit_sites(family, x[fit], observed.take(fit), prior).sites
            scores = posterior(x[fit], prior, fold_sites).scores(x[out])
            unseen.mean[out], unseen.variance[out] = scores
    base = model.encoder.base if len(rows) >= _FEWEST_TO_AVERAGE else None
    predictor = Predictor(
        encoder=model.encoder,
        coefficients=posterior(x, prior, sites),
        typical=_typical(x),
        typical_base=base.score_parts(rows.values).mean(axis=0) if base else None,
    )
    return OwnFit(predictor, sites.dispersion, unseen)


def _with_trees(model: PooledModel, trees: SharedTrees, rows: Rows, fit: OwnFit) -> OwnFit:
    folded = FoldedRows.of(model.family, model.layout, rows, model.settings.seed, fit.dispersion)
    boosters = OwnBoosters.fit(trees, rows.values, folded, fit.unseen)
    parts = trees.averaged.parts(rows.values)[1]
    typical = parts.mean(axis=0) if len(rows) >= _FEWEST_TO_AVERAGE else np.zeros(parts.shape[1:])
    strength, unseen = fit_strength(folded, fit.unseen, boosters.unseen(trees.weights, fit.unseen))
    own = OwnTrees(shared=trees, strength=strength, levels=boosters.levels, typical=typical)
    predictor = fit.predictor.model_copy(update={"trees": own})
    return OwnFit(predictor, fit.dispersion, unseen)


def _typical(x: Floats) -> Floats:
    """The network's average, where the business's own would be little more than a row."""
    typical: Floats = x.mean(axis=0) if len(x) >= _FEWEST_TO_AVERAGE else np.eye(x.shape[1])[0]
    return typical

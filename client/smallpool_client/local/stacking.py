"""
A noisy model is partly wrong in ways that a business's own rows can show. So the business averages
its fit under the network with its fit alone, by their left-out scores.
"""

import numpy as np

from smallpool_client.local.fits import OwnFit
from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Scores
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.linalg import cholesky
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows

_WEIGHTS = np.array([0, 0.1, 0.2, 0.35, 0.5])  # of the fit alone
_LOG_ODDS = -5 * _WEIGHTS
_FEWEST_ROWS = 20


def stacked(model: PooledModel, rows: Rows, together: OwnFit, alone: OwnFit) -> OwnFit:
    """Means and covariances are mixed alike, at the posterior mean of the weight."""
    if len(rows) < _FEWEST_ROWS:
        return together
    family, observed = model.family, model.layout.observations(rows)

    def unseen(weight: float) -> Scores:
        return Scores(
            *(_mixed(a, b, weight) for a, b in zip(together.unseen, alone.unseen, strict=True))
        )

    losses = np.array([family.total_loss(observed, unseen(weight)) for weight in _WEIGHTS])
    odds = family.relative_likelihood(losses, observed) * np.exp(_LOG_ODDS)
    weight = float(np.average(_WEIGHTS, weights=odds))
    first, second = together.predictor.coefficients, alone.predictor.coefficients
    covariance = _mixed(first.root @ first.root.mT, second.root @ second.root.mT, weight)
    coefficients = Coefficients(
        mean=_mixed(first.mean, second.mean, weight), root=np.array([*map(cholesky, covariance)])
    )
    predictor = together.predictor.model_copy(update={"coefficients": coefficients})
    return OwnFit(predictor, together.dispersion, unseen(weight))


def _mixed(first: Floats, second: Floats, weight: float) -> Floats:
    return first + weight * (second - first)

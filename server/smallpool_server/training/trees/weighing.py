"""The weight of each booster: the posterior mean over a grid of mixtures, given held-out losses."""

from itertools import product

import numpy as np

from smallpool_server.training.run import Program
from smallpool_shared.families.base import Family
from smallpool_shared.queries.weigh import Weigh
from smallpool_shared.trees.blend import SharedTrees

# The fresh booster's share. Its prior leans to the trees, as the mean of the folds predicts better
# than the single fold that scores a held-out row.
_SHARES = np.linspace(0, 1, 11)
_USUAL_SHARE, _SHARE_SD = 0.7, 0.16
# The weights' sum, among the family's choices.
_USUAL_SHARPNESS, _SHARPNESS_SD = 1.03, 0.08


def weighed(trees: SharedTrees, family: Family) -> Program[SharedTrees]:
    share, sharpness = np.array(list(product(_SHARES, family.sharpness))).T
    mixtures = np.column_stack([sharpness * share, sharpness * (1 - share)])
    total = yield Weigh(trees=trees, mixtures=mixtures.tolist())
    misfit = total["loss"]
    if family.has_dispersion:  # with that unknown, -log p is n/2 log(deviance)
        misfit = total["rows"] / 2 * np.log(misfit + 1e-9)
    misfit = misfit + ((share - _USUAL_SHARE) / _SHARE_SD) ** 2 / 2
    misfit = misfit + ((sharpness - _USUAL_SHARPNESS) / _SHARPNESS_SD) ** 2 / 2
    weights = np.average(mixtures, axis=0, weights=np.exp(misfit.min() - misfit))
    return trees.model_copy(update={"weights": tuple(weights.tolist())})

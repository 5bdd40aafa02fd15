"""The weight of each lane: the posterior mean over a grid of mixtures, given held-out losses."""

from itertools import product

import numpy as np

from smallpool_server.training.run import Program
from smallpool_shared.queries.weigh import Weigh
from smallpool_shared.schema.schema import Target
from smallpool_shared.trees.blend import SharedTrees

# The fresh lane's share. Its prior leans to the trees, since the mean of the folds predicts better
# than the single fold that scores a held-out row.
_SHARES = np.linspace(0, 1, 11)
_USUAL_SHARE, _SHARE_SD = 0.7, 0.16
# The weights' sum. Averaging over a score's variance flattens probabilities that trees had right.
_SHARPNESS = (0.9, 1.0, 1.1, 1.2, 1.3)
_USUAL_SHARPNESS, _SHARPNESS_SD = 1.03, 0.08


def weighed(trees: SharedTrees, target: Target) -> Program[SharedTrees]:
    share, sharpness = np.array(list(product(_SHARES, _SHARPNESS if target.labels else [1.0]))).T
    mixtures = np.column_stack([sharpness * share, sharpness * (1 - share)])
    total = yield Weigh(trees=trees, mixtures=mixtures.tolist())
    # With the noise unknown, -log p of numbers is n/2 log(squared error).
    misfit = total["loss"] if target.labels else total["rows"] / 2 * np.log(total["loss"] + 1e-9)
    misfit = misfit + ((share - _USUAL_SHARE) / _SHARE_SD) ** 2 / 2
    misfit = misfit + ((sharpness - _USUAL_SHARPNESS) / _SHARPNESS_SD) ** 2 / 2
    weights = np.average(mixtures, axis=0, weights=np.exp(misfit.min() - misfit))
    return trees.model_copy(update={"weights": tuple(weights.tolist())})

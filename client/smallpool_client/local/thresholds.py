"""A business's conformal thresholds: the network's, widened where its own scores ask for it."""

import math

import numpy as np
from scipy.special import bdtr

from smallpool_shared.inference.conformal import Calibration, group_count, rank, threshold
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.wire.records import Floats, FloatsWithBlanks

_SIGNIFICANCE = 0.1


def own_thresholds(model: PooledModel, own: Calibration) -> tuple[FloatsWithBlanks, list[str]]:
    """The thresholds (groups,), and what the user should know about them."""
    alpha, target = model.settings.alpha, model.layout.target
    by_group = [own.scores[own.groups == k] for k in range(group_count(target, model.settings))]
    notes = []
    if model.thresholds is None:
        thresholds = np.array([threshold(scores, alpha) for scores in by_group])
    else:
        pooled = zip(by_group, model.thresholds, strict=True)
        thresholds = np.array([t * _widening(scores / t, alpha) for scores, t in pooled])
        thresholds *= _widening(own.scores / thresholds[own.groups], alpha)
        if (thresholds > model.thresholds).any():
            notes.append(
                "The network's margins of error covered too few of this business's rows, so its "
                "own are wider."
            )
    needed = math.ceil((1 - alpha) / alpha - 1e-9)
    each = " for each business" if model.settings.calibration == "split" else ""
    for group in np.flatnonzero(np.isinf(thresholds)):
        effect = (
            f"rows with the outcome '{target.labels[group]}' to calibrate on, so every set holds it"
            if len(thresholds) > 1
            else "rows to calibrate on, so the margins of error rule nothing out"
        )
        notes.append(
            f"There are too few {effect}. {100 * (1 - alpha):g}% coverage needs {needed}{each}: "
            "add rows, or raise alpha."
        )
    return thresholds, notes


def _widening(ratios: Floats, alpha: float) -> float:
    """1, unless too few scores are within their threshold; then the factor that mends it."""
    covered = int((ratios <= 1).sum())
    if not len(ratios) or bdtr(covered, len(ratios), 1 - alpha) > _SIGNIFICANCE:
        return 1.0
    return max(float(np.sort(ratios)[min(rank(len(ratios), alpha), len(ratios)) - 1]), 1.0)

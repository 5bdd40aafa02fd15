"""A business's conformal thresholds: the network's, widened where its own scores ask for it."""

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.values import Calibration
from smallpool_shared.inference.conformal import (
    fewest_scores,
    group_count,
    rank,
    threshold,
)
from smallpool_shared.model.pooled import PooledModel

_DOUBT_OVERALL = 0.1
_DOUBT_BY_CLASS = 0.01


def own_thresholds(model: PooledModel, own: Calibration) -> tuple[FloatsWithBlanks, list[str]]:
    """The thresholds (groups,), and what the user should know about them."""
    alpha, target = model.settings.alpha, model.layout.target
    by_group = [own.scores[own.groups == k] for k in range(group_count(target, model.settings))]
    notes = []
    if model.thresholds is None:
        thresholds = np.array([threshold(scores, alpha) for scores in by_group])
    else:
        pooled = model.thresholds
        if model.release and model.release.thresholds:
            worth = model.release.thresholds.worth
            if model.family.has_dispersion and len(own.scores):
                # The business's scores are scaled by few rows, so their tails are Student's.
                # Left-out errors depend on each other, and count as half as many.
                pooled = pooled * stdtrit(len(own.scores) / 2 + 2, alpha / 2) / ndtri(alpha / 2)
            pooled = np.array(
                [_combined(*g, alpha) for g in zip(pooled, worth, by_group, strict=True)]
            )
        thresholds = _widened(pooled, own, by_group, alpha)
        if (thresholds > pooled).any():
            notes.append(
                "The network's margins of error covered too few of this business's rows, so its "
                "own are wider."
            )
    needed = fewest_scores(alpha)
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


def _combined(pooled: float, worth: float, scores: Floats, alpha: float) -> float:
    """
    A noisy threshold that is `worth` so many scores, and the business's own, averaged by their
    weights. With too few for a threshold of its own, its scores can only raise the pooled one.
    """
    own = threshold(scores, alpha)
    if not worth:
        return own
    if np.isinf(own):
        own = scores.max(initial=pooled)
    return max((worth * pooled + len(scores) * own) / (worth + len(scores)), 1e-9)


def _widened(
    pooled: FloatsWithBlanks, own: Calibration, by_group: list[Floats], alpha: float
) -> FloatsWithBlanks:
    """
    If a binomial test finds too few of all the scores covered, thresholds take in the nearest
    misses until a share 1 - alpha is. A single class has few rows and, at a business with an
    unusual mix, misses that the other classes make up for: it needs stronger evidence, and is
    mended only as far as that evidence goes.
    """
    ratios = own.scores / pooled[own.groups]
    factor = 1.0
    if (ratios <= 1).sum() < _least_plausible(len(ratios), alpha, _DOUBT_OVERALL):
        factor = np.sort(ratios)[min(rank(len(ratios), alpha), len(ratios)) - 1]
    thresholds = []
    for scores, start in zip(map(np.sort, by_group), pooled, strict=True):
        least = _least_plausible(len(scores), alpha, _DOUBT_BY_CLASS)
        covered = max(least, int((scores / start <= factor).sum()))
        thresholds.append(scores[:covered].max(initial=start))
    return np.array(thresholds)


def _least_plausible(count: int, alpha: float, doubt: float) -> int:
    """The `doubt` quantile of Binomial(count, 1 - alpha)."""
    return int(np.searchsorted(bdtr(np.arange(count + 1), count, 1 - alpha), doubt))

"""Conformal thresholds from two noisy histograms: a coarse one, then one around its quantile."""

import math

import numpy as np

from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.marginals import Marginal
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.inference.conformal import fewest_scores
from smallpool_shared.privacy.release import ThresholdTerms
from smallpool_shared.queries.noisy_scores import (
    COUNTS_WEIGHT,
    LARGEST_SCORE,
    SQUARES_WEIGHT,
    NoisyScores,
)

_COARSE_EDGES = np.geomspace(0.02, 20, 11)
_COARSE_PART = 0.3
_CAUTION = 0.5  # standard deviations of the noise, in favour of coverage
_MOST_ROWS = 40.0  # these scores are of the shared model, and a business's own differ


def pool_thresholds(
    descent: Descent, leverage: Floats, sizes: Floats, alpha: float, share: float
) -> Program[tuple[Floats, ThresholdTerms]]:
    """
    For groups of about `sizes` rows: their thresholds, and how many of a business's own scores each
    is worth. n scores place the rank to within a variance alpha (1 - alpha) / n.
    """
    dispersion, inflation = descent.residuals.sd**2, 1.0

    def count(edges: Floats, part: float) -> Program[tuple[Floats, float, float]]:
        query = NoisyScores(
            **descent.about(share * part),
            leverage=leverage,
            dispersion=dispersion,
            edges=edges,
        )
        parts, noise, _ = yield from descent.accountant.ask(query)
        squares = float(parts["squares"][0]) * LARGEST_SCORE**2 / SQUARES_WEIGHT
        return parts["counts"] / COUNTS_WEIGHT, noise / COUNTS_WEIGHT, squares

    logs = np.log([_COARSE_EDGES[0] / 2, *_COARSE_EDGES, _COARSE_EDGES[-1] * 2])
    counts, _, first_squares = yield from count(
        np.tile(_COARSE_EDGES, (len(sizes), 1)), _COARSE_PART
    )
    coarse = [
        Marginal.of(logs, np.append(_with_total(*g), 0)) for g in zip(counts, sizes, strict=True)
    ]
    levels = 1 - np.array([min(3 * alpha, (1 + alpha) / 2), alpha])
    edges = np.array([group.quantiles(levels) for group in coarse])
    counts, noise, squares = yield from count(np.exp(edges), 1 - _COARSE_PART)

    thresholds, worth = np.zeros((2, len(sizes)))
    for k, size in enumerate(sizes):
        wanted = alpha - (1 + _CAUTION * noise) / size
        thresholds[k] = _exceeded_by(max(wanted, alpha / 4), edges[k], counts[k] / size)
        worth[k] = 1 / (1 / size + (noise / size) ** 2 / (alpha * (1 - alpha)) + 1 / _MOST_ROWS)
    if descent.family.has_dispersion:
        # A business scales its own scores to a mean square of 1.
        squares += _COARSE_PART * (first_squares - squares)
        inflation = float(np.clip(squares / sizes.sum(), 0.5, 4))
    worth *= sizes >= fewest_scores(alpha) + 2 * noise
    terms = ThresholdTerms(worth=worth.tolist(), dispersion=dispersion, inflation=inflation)
    return thresholds / math.sqrt(inflation), terms


def _with_total(counts: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and add up to `total`."""
    largest = np.sort(counts)[::-1]
    cuts = (largest.cumsum() - total) / np.arange(1, len(counts) + 1)
    nearest: Floats = np.maximum(counts - cuts[largest >= cuts][-1], 0)
    return nearest


def _exceeded_by(share: float, log_edges: Floats, shares: Floats) -> float:
    """The score that `share` of the rows exceed, if the tail is exponential around two edges."""
    low, high = np.exp(log_edges)
    above_high = max(shares[2], share / 4)
    above_low = max(shares[1] + shares[2], 2 * above_high)
    steps = math.log(above_high / share) / math.log(above_low / above_high)
    return float(max(high + np.clip(steps, -1, 1.5) * (high - low), 1e-6))

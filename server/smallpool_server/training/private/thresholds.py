"""Conformal thresholds from two noisy histograms: a coarse one, then one around its quantile."""

import math

import numpy as np

from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.marginals import Marginal
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.inference.conformal import fewest_scores
from smallpool_shared.privacy.release import ThresholdTerms
from smallpool_shared.queries.noisy_scores import LARGEST_SQUARE, NoisyScores

_COARSE_EDGES = np.geomspace(0.02, 10, 10)
_COARSE_PART = 0.3
# Noise in far cells can lift a quantile a long way, but scores thin out about as exp(-score) does.
_WIDEST_CELL = 1.3
_CAUTION = 0.5  # standard deviations of the noise, in favour of coverage
_MOST_ROWS = 40.0  # these scores are of the shared model, and a business's own differ
_SQUARES_WEIGHT = 0.7
_INFLATION_SD = 0.5  # before it is measured
_SCALE_ERROR = 0.03  # the variance of a threshold's rank, for each unit of that of the inflation


def pool_thresholds(
    descent: Descent, leverage: Floats, sizes: Floats, alpha: float
) -> Program[tuple[Floats, ThresholdTerms]]:
    """
    For groups of about `sizes` rows, with the rest of the budget. A business inflates its variance
    until its Pearson residuals have a mean square of 1, so the same is done here. n scores place a
    rank to within a variance alpha (1 - alpha) / n: that says how many a threshold is worth.
    """
    dispersion, inflation, doubt = descent.residuals.sd**2, 1.0, _INFLATION_SD**2
    has_dispersion, share = descent.family.has_dispersion, descent.accountant.planned

    def count(edges: Floats, part: float) -> Program[tuple[Floats, float, float]]:
        """Counts, their noise, and the factor by which the new inflation divides the scores."""
        nonlocal inflation, doubt
        query = NoisyScores(
            **descent.about(share * part),
            leverage=leverage,
            dispersion=dispersion,
            inflation=inflation,
            edges=edges,
            squares_weight=_SQUARES_WEIGHT * has_dispersion,
        )
        parts, noise, _ = yield from descent.accountant.ask(query)
        factor = 1.0
        if has_dispersion:
            unit = LARGEST_SQUARE / _SQUARES_WEIGHT / sizes.sum()
            gain = doubt / (doubt + (unit * noise) ** 2)
            factor = float(np.clip(1 + gain * (unit * parts["squares"][0] - 1), 0.25, 4))
            inflation, doubt = inflation * factor, doubt * (1 - gain)
        return parts["counts"] / query.counts_weight, noise / query.counts_weight, math.sqrt(factor)

    logs = np.log([_COARSE_EDGES[0] / 2, *_COARSE_EDGES, _COARSE_EDGES[-1] * 2])
    counts, _, scale = yield from count(np.tile(_COARSE_EDGES, (len(sizes), 1)), _COARSE_PART)
    levels = 1 - np.array([min(3 * alpha, (1 + alpha) / 2), alpha])
    coarse = (Marginal.of(logs, np.append(c, 0)) for c in map(_with_total, counts, sizes))
    edges = np.exp([group.quantiles(levels) for group in coarse]) / scale
    edges[:, 1] = np.minimum(edges[:, 1], edges[:, 0] + _WIDEST_CELL)
    counts, noise, scale = yield from count(edges, 1 - _COARSE_PART)

    wanted = np.maximum(alpha - (1 + _CAUTION * noise) / sizes, alpha / 4)
    thresholds = np.array([*map(_exceeded_by, wanted, edges, counts / sizes[:, None])]) / scale
    rank_variance = (noise / sizes) ** 2 + has_dispersion * _SCALE_ERROR * doubt
    worth = 1 / (1 / sizes + rank_variance / (alpha * (1 - alpha)) + 1 / _MOST_ROWS)
    return thresholds, ThresholdTerms(
        worth=(worth * (sizes >= fewest_scores(alpha) + 2 * noise)).tolist(),
        level_centre=descent.level_centre,
        dispersion=dispersion,
        inflation=inflation,
    )


def _with_total(counts: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and add up to `total`."""
    largest = np.sort(counts)[::-1]
    cuts = (largest.cumsum() - total) / np.arange(1, len(counts) + 1)
    nearest: Floats = np.maximum(counts - cuts[largest >= cuts][-1], 0)
    return nearest


def _exceeded_by(share: float, edges: Floats, shares: Floats) -> float:
    """The score that `share` of the rows exceed, if the tail is exponential around two edges."""
    low, high = edges
    above_high = max(shares[2], share / 4)
    above_low = max(shares[1] + shares[2], 2 * above_high)
    steps = math.log(above_high / share) / math.log(above_low / above_high)
    return float(max(high + np.clip(steps, -1, 1.5) * (high - low), 1e-6))

"""
Conformal scores and thresholds.

Scores come from `Predictive.calibration`. An outcome is in the region when its score is at most
its group's threshold. A group is a class (Mondrian conformal prediction), or all rows.
"""

import math

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.values import Calibration
from smallpool_shared.schema.schema import Target
from smallpool_shared.settings import Settings

# Upper edges, 1.1% apart. The last bin holds everything else.
BIN_EDGES = np.append(np.geomspace(1e-7, 700, 2047), np.inf)


def group_count(target: Target, settings: Settings) -> int:
    return max(len(target.labels), 1) if settings.per_class else 1


def rank(scores: int, alpha: float, unseen: int = 1) -> int:
    """ceil((1 - alpha)(N + K)), guarded against 0.9 * 10 = 9.000000000000002."""
    return math.ceil((1 - alpha) * (scores + unseen) - 1e-9)


def fewest_scores(alpha: float) -> int:
    """With fewer, the threshold is infinite."""
    return math.ceil((1 - alpha) / alpha - 1e-9)


def threshold(scores: Floats, alpha: float) -> float:
    """Infinite when the rank is above the number of scores."""
    wanted = rank(len(scores), alpha)
    return float(np.sort(scores)[wanted - 1]) if wanted <= len(scores) else math.inf


def histogram(calibration: Calibration, groups: int) -> Floats:
    """Counts (groups, bins)."""
    cells = calibration.groups * len(BIN_EDGES) + np.searchsorted(BIN_EDGES, calibration.scores)
    return np.bincount(cells, minlength=groups * len(BIN_EDGES)).reshape(groups, -1).astype(float)


def histogram_thresholds(counts: Floats, alpha: float, unseen: int) -> FloatsWithBlanks:
    """For each group, the upper edge of the bin that holds the rank."""
    bins = [np.searchsorted(row.cumsum(), rank(round(row.sum()), alpha, unseen)) for row in counts]
    return BIN_EDGES[np.minimum(bins, len(BIN_EDGES) - 1)]

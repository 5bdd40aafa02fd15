"""Whether one model's loss is really lower than another's on the same rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from smallpool_shared.arrays import Floats, Integers

CONFIDENCE = 0.9


class Paired(NamedTuple):
    mean: float
    standard_error: float
    degrees: float

    @property
    def support(self) -> float:
        """One less the one-sided p-value: near 1 where the mean is clearly above 0."""
        if not self.standard_error > 0:
            return 0.5
        return float(stdtr(self.degrees, self.mean / self.standard_error))

    @property
    def p_value(self) -> float:
        return 2 * min(self.support, 1 - self.support)

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(stdtrit(self.degrees, (1 + CONFIDENCE) / 2)) * self.standard_error
        return self.mean - margin, self.mean + margin


def paired_test(differences: Floats, fold: Integers, folds: int | None) -> Paired:
    """
    A t-test on the n differences in loss. Folds share most of their training rows, so a plain
    variance is too small; Nadeau and Bengio's (2003) correction multiplies it by 1 + K / (K - 1).

    They estimate the variance from the K fold means alone, which leaves a small business almost
    no power. Here the rows give s^2 / n, and whatever the fold means show beyond that is added,
    with Satterthwaite's degrees of freedom. `folds` is None for leave-one-out, where K = n.
    """
    rows = len(differences)
    if rows < 2 or not np.ptp(differences):
        return Paired(float(differences.mean()), math.nan, 1.0)
    mean, within = float(differences.mean()), float(differences.var(ddof=1)) / rows
    counts = np.bincount(fold)
    used, between = int((counts > 0).sum()), 0.0
    if used > 1:
        squares = (np.bincount(fold, differences - mean) ** 2 / np.maximum(counts, 1)).sum()
        between = max(squares / (rows * (used - 1)) - within, 0.0)
    share = between / (within + between)
    degrees = 1 / ((1 - share) ** 2 / (rows - 1) + share**2 / max(used - 1, 1))
    count = folds or rows
    return Paired(mean, math.sqrt((within + between) * (1 + count / (count - 1))), degrees)

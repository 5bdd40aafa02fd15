"""Whether a column of numbers counts time, judged by its values alone."""

import numpy as np

from smallpool_shared.arrays import FloatsWithBlanks

_FEWEST_STEPS = 8
_FILLED = 0.9  # of the steps from the first to the last
# The median change in rows from one step to the next, in standard deviations. Independent draws
# give 0.67, give or take 0.8 over the root of the number of steps.
_EVEN = 0.4


def counts_time(values: FloatsWithBlanks) -> bool:
    """
    Every series has a row at every step, so whole numbers follow one another with nearly the same
    number of rows each. Ages or prices, even uniform ones, scatter as independent draws do.
    """
    steps, rows = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(steps) < _FEWEST_STEPS or np.any(steps % 1) or np.mean(np.diff(steps) == 1) < _FILLED:
        return False
    change = np.median(np.abs(np.diff(rows)) / np.sqrt(rows[1:] + rows[:-1]))
    return bool(change <= np.clip(0.67 - 2.2 / np.sqrt(len(steps)), 0, _EVEN))

"""Folds that follow a row across runs and across versions of its file."""

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import Settings
from smallpool_shared.wire.records import Integers, Words

_HOLDOUT_SALT = 1 << 40


def scramble(words: Words, salt: int = 0) -> Words:
    """SplitMix64's mixing function. Not for secrets."""
    words = words + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words ^ (words >> np.uint64(31))


def folds_of(keys: Words, seed: int, count: int) -> Integers:
    return (scramble(keys, seed) % np.uint64(count)).astype(np.int64)


def held_out(rows: Rows, settings: Settings) -> NDArray[np.bool_]:
    """
    The quarter of the rows that `split` calibration keeps away from fitting. It ignores the seed:
    totals over many different quarters could be solved for each row.
    """
    if settings.calibration != "split":
        return np.zeros(len(rows), dtype=bool)
    return np.equal(folds_of(rows.keys, _HOLDOUT_SALT, 4), 0)

"""Folds that follow a row across runs and across versions of its file."""

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Integers, Words
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import Settings

GOLDEN = 0x9E3779B97F4A7C15
HELD_OUT_SHARE = 1 / 4
_HOLDOUT_SALT = 1 << 40


def scramble(words: Words, salt: int = 0) -> Words:
    """Output number `salt` of a SplitMix64 generator seeded with each word. Not for secrets."""
    return mix(words + np.uint64((salt + 1) * GOLDEN % 2**64))


def mix(words: Words) -> Words:
    """SplitMix64's finaliser."""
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
    return np.equal(folds_of(rows.keys, _HOLDOUT_SALT, round(1 / HELD_OUT_SHARE)), 0)

"""Numbers as integers modulo 2^64, so that sums are exact and masks cancel."""

import numpy as np

from smallpool_shared.arrays import Floats, Words
from smallpool_shared.errors import Refusal

_LARGEST_TOTAL = 2.0**62


def to_words(values: Floats, bits: int, members: int) -> Words:
    """round(values * 2^bits) in two's complement, if `members` such values cannot overflow."""
    scaled = np.rint(values * 2.0**bits)
    # Written so that NaN fails too.
    if not np.abs(scaled).max(initial=0.0) <= _LARGEST_TOTAL / members:
        raise Refusal("a value is not finite, or so large that the total could overflow")
    return scaled.astype(np.int64).view(np.uint64)


def from_words(words: Words, bits: int) -> Floats:
    return words.view(np.int64) / 2.0**bits

"""The unit of privacy: all rows with one ID are one customer, and a row without one is its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Floats, Integers, Words
from smallpool_shared.schema.rows import Rows


class Customers(NamedTuple):
    """For each row (n,): its key, whether that is from an ID, and its share of its customer."""

    keys: Words
    has_id: NDArray[np.bool_]
    shares: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Customers":
        identified = has_id(rows)
        _, which, counts = np.unique(rows.keys[identified], return_inverse=True, return_counts=True)
        shares = np.ones(len(rows))
        shares[identified] = 1 / counts[which]
        return cls(rows.keys, identified, shares)


def has_id(rows: Rows) -> NDArray[np.bool_]:
    """For rows under the schema that they were read with: `align` changes values, not keys."""
    return np.not_equal(rows.keys, keys_from_values(rows.values))


def repeats_before(keys: Words) -> Integers:
    """For each key (n,), how many earlier ones equal it."""
    order, repeats = np.argsort(keys, kind="stable"), np.zeros(len(keys), dtype=np.int64)
    repeats[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return repeats

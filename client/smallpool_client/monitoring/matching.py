"""
Which outcomes are new, and which prediction each one settles.

A customer with one row is followed by identifier, as their values may have been brought up to
date since. A customer with several (a shop's weeks, or a table made from orders) has an outcome
for each, so only a row with the very values that were scored settles a prediction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_client.monitoring.tables import NONE, Index, Known, Mask, Table, find, first_of_each
from smallpool_shared.arrays import Floats, FloatsWithBlanks, Words
from smallpool_shared.folds import scramble

_REMEMBERED = 500_000  # rows that have left the data, or been edited


class Matches(NamedTuple):
    """
    Places (m,) in the log's index, each with its customer and outcome, and whether that customer
    has other rows, from which a later model may have learned much of it. `is_settled` covers the
    whole index.
    """

    places: NDArray[np.intp]
    keys: Words
    y: Floats
    has_others: Mask
    is_settled: Mask


def match_rows(
    index: Index, known: Known, data: Table, y: FloatsWithBlanks, known_at: float
) -> Matches:
    """Each new outcome settles the latest prediction that was made before `known_at`."""
    is_blank, marks = np.isnan(y), data.marks()
    # Copies of a row count once. Which is kept must not follow a file that is sorted by outcome.
    order = np.argsort(scramble(np.arange(len(y), dtype=np.uint64)))
    distinct = order[first_of_each((marks + is_blank.astype(np.uint64))[order])]
    keys, marks, y = data.keys[distinct], marks[distinct], y[distinct]
    _, customer, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_single = counts[customer] == 1
    is_edit = is_single & np.isin(keys, known.keys[known.stands > 0])
    is_new = ~np.isnan(y) & ~is_edit & ~np.isin(marks, known.marks())
    contents = data.contents[distinct[is_new]]
    keys, marks, y, is_single = keys[is_new], marks[is_new], y[is_new], is_single[is_new]

    earlier = np.flatnonzero((index.is_open > 0) & (index.at <= known_at))
    found = find(marks, index.marks()[earlier])
    found = np.where((found == NONE) & is_single, find(keys, index.keys[earlier]), found)
    # A row that was scored without its identifier has its contents for a key.
    found = np.where(found == NONE, find(contents, index.keys[earlier]), found)
    is_settled = np.isin(index.marks(), marks) | np.isin(index.keys, keys[is_single])
    is_settled |= np.isin(index.keys, contents)
    hit = found != NONE
    return Matches(earlier[found[hit]], keys[hit], y[hit], ~is_single[hit], is_settled)


def known_after(known: Known, data: Table, y: FloatsWithBlanks) -> Known:
    labelled = data.take(~np.isnan(y))
    stands = np.ones(len(labelled), dtype=np.int64)
    now = Known(keys=labelled.keys, contents=labelled.contents, stands=stands)
    past = known.take(~np.isin(known.marks(), now.marks())).take(slice(-_REMEMBERED, None))
    is_reopened = np.isin(past.keys, data.keys) & ~np.isin(past.keys, labelled.keys)
    return Known.joined([past.model_copy(update={"stands": past.stands * ~is_reopened}), now])


def match_orders(
    index: Index, day: int, horizon: int, customers: Table, y: Floats, known_at: float
) -> Matches:
    """
    Settles the predictions made as of `day`, given what each customer did in the next `horizon`
    days. Their later predictions within that time are about much the same outcome, and go too.
    """
    earlier = np.flatnonzero((index.as_of == day) & (index.is_open > 0) & (index.at <= known_at))
    found = find(customers.keys, index.keys[earlier])
    is_found = found != NONE
    overlaps = (index.as_of >= day) & (index.as_of < day + horizon)
    is_settled = (index.as_of == day) | np.isin(index.marks(), customers.marks())
    is_settled |= overlaps & np.isin(index.keys, customers.keys[is_found])
    has_others = np.ones(is_found.sum(), dtype=bool)
    return Matches(
        earlier[found[is_found]], customers.keys[is_found], y[is_found], has_others, is_settled
    )

"""
Answers under epsilon.

The disclosure rules let one row change how another is shared, and refuse on what the rows hold.
Either would break the guarantee, so here every row stands alone and noise does the hiding.
"""

import math

import numpy as np

from smallpool_client.answering.rules import Limits
from smallpool_shared.arrays import Floats, Integers, Words
from smallpool_shared.privacy.accounting import with_noise
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema

_ROWS_AT_ONCE = 2048


def within_ranges(rows: Rows, schema: Schema) -> Rows:
    values, y = rows.values.copy(), rows.y
    for column, cells in zip(schema.columns, values.T, strict=True):
        if column.type in ("number", "date"):
            np.clip(cells, column.low, column.high, out=cells)
    if not schema.target.labels:
        y = np.clip(y, schema.target.low, schema.target.high)
    return Rows(values=values, y=y, keys=rows.keys)


def exact_sum(query: NoisyQuery, schema: Schema, rows: Rows, weights: Floats) -> Integers:
    """In words, without the last. One row moves this by at most its weight times `sensitivity`."""
    # A made-up row goes first, so that a misshapen query fails alike with any rows or none.
    blank = np.full((1, len(schema.columns)), np.nan)
    made_up = Rows(values=blank, y=np.zeros(1), keys=np.zeros(1, dtype=np.uint64))
    total = _flat(query, schema, made_up, np.zeros(1))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        which = np.arange(start, min(start + _ROWS_AT_ONCE, len(rows)))
        total += _flat(query, schema, within_ranges(rows.take(which), schema), weights[which])
    return np.rint(total * 2.0**query.bits).astype(np.int64)


def noise_share(members: int, limits: Limits) -> float:
    """
    Of the variance. Masks tie an answer to its roster, so it is only ever seen in that roster's
    total. One member's share is spare, as a member knows the noise that it added itself.
    """
    return 1 / (members - 1) if limits.trusts_members else 1.0


def noisy_words(query: NoisyQuery, exact: Integers, share: float) -> Words:
    noisy = with_noise(exact, query.noise_scale() * math.sqrt(share))
    return np.append(noisy, math.ceil(share * 2**query.bits)).view(np.uint64)


def _flat(query: NoisyQuery, schema: Schema, rows: Rows, weights: Floats) -> Floats:
    return query.flatten({**query.summed(schema, rows, weights), "noise": np.zeros(1)})[:-1]

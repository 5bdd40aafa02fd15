"""
The sum over a business's rows that a noisy query asks for, and where its noise comes from.

The disclosure rules let one row change how another is shared, and refuse on what the rows hold.
Either would break the guarantee, so here every row stands alone and noise does the hiding.
"""

from collections.abc import Callable

import numpy as np

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.registry import family_for
from smallpool_shared.privacy.accounting import with_noise
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.privacy.run_state import RunState
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.query import flatten, size_of

_ROWS_AT_ONCE = 2048

# Adds Gaussian noise of a standard deviation. The last argument names the draw, for a simulation.
Noise = Callable[[Integers, float, tuple[int, ...]], Integers]


def secure_noise(values: Integers, scale: float, draw: tuple[int, ...]) -> Integers:
    """The only source in this package, so nothing that a live client reads can seed it."""
    return with_noise(values, scale)


def within_ranges(rows: Rows, schema: Schema) -> Rows:
    values = rows.values.copy()
    for column, cells in zip(schema.columns, values.T, strict=True):
        if column.type in ("number", "date"):
            np.clip(cells, column.low, column.high, out=cells)
    return rows.replace(values=values, y=family_for(schema.target).clip(rows.y))


def check_fits(query: NoisyQuery, schema: Schema, state: RunState) -> None:
    """Tries a made-up row, so that a misshapen query fails alike with any rows or none."""
    blank = np.full((1, len(schema.columns)), np.nan)
    made_up = Rows(values=blank, y=np.zeros(1), keys=np.zeros(1, dtype=np.uint64))
    flatten(query.summed_shapes(), query.summed(schema, made_up, np.zeros(1), state))


def exact_sum(
    query: NoisyQuery, schema: Schema, rows: Rows, weights: Floats, state: RunState
) -> Integers:
    """In words. Rows move this by at most the sum of their weights times `sensitivity`."""
    if rows.weight is not None:  # a sample weight may lessen a row's pull, and never add to it
        weights = weights * np.minimum(rows.weight, 1)
    shapes = query.summed_shapes()
    total = np.zeros(size_of(shapes))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        which = np.arange(start, min(start + _ROWS_AT_ONCE, len(rows)))
        some = within_ranges(rows.take(which), schema)
        total += flatten(shapes, query.summed(schema, some, weights[which], state))
    return np.rint(total * 2.0**query.bits).astype(np.int64)

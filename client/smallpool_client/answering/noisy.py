"""
The sum over a business's rows that a noisy query asks for, and where its noise comes from.

The disclosure rules let one row change how another is shared, and refuse on what the rows hold.
Either would break the guarantee, so here every row stands alone and noise does the hiding.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.registry import family_for
from smallpool_shared.privacy.accounting import with_noise
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.noisy_query import NoisyQuery
from smallpool_shared.sums.query import flatten, size_of
from smallpool_shared.sums.run_state import RunState

# A matrix product rounds a row differently at a ragged edge, or in a matrix of another size. A
# query can magnify that, and one customer would then change what the others add. So rows are summed
# in blocks of one size, padded, which is a multiple of every usual kernel's tile.
BLOCK_ROWS = 192
MISFITS = (ValueError, IndexError, ArithmeticError)  # what a misshapen query raises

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
    """
    Tries made-up rows, so that a misshapen query fails alike with any rows or none. Two, so that an
    array with a number for each place in a block fails too.
    """
    flatten(query.summed_shapes(), query.summed(schema, _made_up(schema, 2), np.zeros(2), state))


def exact_sum(
    query: NoisyQuery, schema: Schema, rows: Rows, weights: Floats, state: RunState
) -> Integers:
    """In words. Rows move this by at most the sum of their weights times `sensitivity`."""
    if rows.weight is not None:  # a sample weight may lessen a row's pull, and never add to it
        weights = weights * np.minimum(rows.weight, 1)
    shapes, counted = query.summed_shapes(), np.flatnonzero(weights > 0)
    rows = Rows.joined(within_ranges(rows, schema).replace(weight=None), _made_up(schema, 1))
    weights = np.append(weights, 0.0)

    def sum_of(which: NDArray[np.intp]) -> Floats:
        """A row that the query fails on adds nothing: a refusal would show that it is here."""
        block = np.append(which, np.full(BLOCK_ROWS - len(which), -1))
        with suppress(*MISFITS):
            total = flatten(shapes, query.summed(schema, rows.take(block), weights[block], state))
            if np.isfinite(total).all():
                return total
        halves = np.array_split(which, 2) if len(which) > 1 else []
        return sum(map(sum_of, halves), np.zeros(size_of(shapes)))

    # Every block has some padding, so a query that fails on that fails on all of them alike.
    blocks = np.split(counted, range(BLOCK_ROWS - 1, len(counted), BLOCK_ROWS - 1))
    total = sum(map(sum_of, blocks), np.zeros(size_of(shapes)))
    return np.rint(total * 2.0**query.bits).astype(np.int64)


def _made_up(schema: Schema, count: int) -> Rows:
    values, keys = np.full((count, len(schema.columns)), np.nan), np.zeros(count, dtype=np.uint64)
    return Rows(values=values, y=family_for(schema.target).clip(np.zeros(count)), keys=keys)

"""
The disclosure rules. Every answer passes through them, whatever the coordinator asks.

They are hygiene, not proof: they keep a business's summary from showing one customer.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.accounting import LEAST_EPSILON, MOST_EPSILON
from smallpool_shared.privacy.noisy_query import MAX_NOISY_WORDS, NoisyQuery
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import MAX_ROUNDS, MAX_WORDS, MIN_MEMBERS
from smallpool_shared.sums.ask import Ask
from smallpool_shared.wire.records import FloatsWithBlanks, Record

SMALLEST_CELL = 3
SNAPSHOT_STEP = 20
MIN_ROWS = 20


class Limits(Record):
    """
    A business can make the rules stricter, never looser. With `epsilon`, its own ceiling, it
    answers only with noise. Unless it `trusts_members` to add their shares, it adds all of it.
    """

    kind: ClassVar[str] = "limits"

    min_members: int = Field(MIN_MEMBERS, ge=MIN_MEMBERS)
    min_rows: int = Field(MIN_ROWS, ge=MIN_ROWS)
    epsilon: float | None = Field(None, ge=LEAST_EPSILON, le=MOST_EPSILON)
    trusts_members: bool = True


def check_ask(ask: Ask, limits: Limits) -> None:
    """Looks at no row, so that under epsilon a refusal says nothing about them."""
    price = ask.query.price if isinstance(ask.query, NoisyQuery) else None
    if limits.epsilon and (price is None or price.epsilon > limits.epsilon):
        raise Refusal(f"it answers only with noise, at an epsilon of at most {limits.epsilon:g}")
    if len(set(ask.roster)) < limits.min_members:
        raise Refusal(f"a sum needs at least {limits.min_members} members")
    if not 0 <= ask.step < MAX_ROUNDS:
        raise Refusal(f"a run may have at most {MAX_ROUNDS} rounds")
    if ask.query.size() > (most := MAX_NOISY_WORDS if price else MAX_WORDS):
        raise Refusal(f"an answer may hold at most {most:,} numbers")


def check_rows(rows: Rows, schema: Schema, limits: Limits) -> None:
    if len(rows) < limits.min_rows:
        raise Refusal(f"it has fewer than {limits.min_rows} rows with a known outcome to share")
    for column, values in zip(schema.columns, rows.values.T, strict=True):
        if not column.categories:
            _check_unit(column.name, values, column.low, column.high)
    if not schema.target.labels:
        _check_unit(schema.target.name, rows.y, schema.target.low, schema.target.high)


def shareable(rows: Rows, schema: Schema) -> Rows:
    """The rows with nothing left that fewer than SMALLEST_CELL of them hold."""
    values, y = rows.values.copy(), rows.y
    # The summary of an outcome that one customer holds is that customer's row.
    is_alone = np.zeros(len(y), dtype=bool)
    if schema.target.labels:
        is_alone = np.bincount(y.astype(np.intp))[y.astype(np.intp)] == 1
    else:
        y = _tame(y, schema.target.low, schema.target.high)
    values[is_alone] = _patchwork(rows.take(~is_alone), int(is_alone.sum()))
    for column, cells in zip(schema.columns, values.T, strict=True):
        if column.type in ("category", "boolean"):
            cells[:] = _merge_rare(cells)
        else:
            cells[:] = _tame(cells, column.low, column.high)
    return Rows(values=values, y=y, keys=rows.keys)


def _check_unit(name: str, values: FloatsWithBlanks, low: float, high: float) -> None:
    known = values[~np.isnan(values)]
    if ((known < low) | (known > high)).sum() > max(len(known) / 2, SMALLEST_CELL - 1):
        raise Refusal(f"most of its '{name}' lies outside the schema's range: check the unit")


def _commonest(cells: FloatsWithBlanks) -> float:
    distinct, counts = np.unique(cells, return_counts=True)
    return float(distinct[counts.argmax()]) if len(cells) else np.nan


def _patchwork(donors: Rows, count: int) -> FloatsWithBlanks:
    """Stand-ins with each cell from another row. Typical values would bend the curves at them."""
    width = donors.values.shape[1]
    if not len(donors):
        return np.full((count, width), np.nan)
    turns = np.arange(count * width).reshape(count, width) % len(donors)
    return donors.values[np.argsort(donors.keys, kind="stable")[turns], np.arange(width)]


def _merge_rare(cells: FloatsWithBlanks) -> FloatsWithBlanks:
    """Merged, never zeroed: a row with no category would be the intercept less the others."""
    _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.where(counts[which] < SMALLEST_CELL, _commonest(cells), cells)


def _tame(cells: FloatsWithBlanks, low: float, high: float) -> FloatsWithBlanks:
    """Merges rare blanks, and pulls in values far enough out to act as a category of their own."""
    is_blank = np.isnan(cells)
    known = np.sort(np.clip(cells[~is_blank], low, high))
    if len(known) < SMALLEST_CELL:
        return np.full_like(cells, np.nan)
    if is_blank.sum() < SMALLEST_CELL:
        cells = np.where(is_blank, np.median(known), cells)
    bottom, top = sorted(known[[SMALLEST_CELL - 1, -SMALLEST_CELL]])
    margin = (top - bottom) / 2
    return np.clip(cells, max(bottom - margin, low), min(top + margin, high))

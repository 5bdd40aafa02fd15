"""
The disclosure rules. Every answer passes through them, whatever the coordinator asks.

They are hygiene, not proof: they keep a business's summary from showing one customer.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from smallpool_client.answering import cells
from smallpool_client.answering.cells import SMALLEST_CELL
from smallpool_shared.arrays import FloatsWithBlanks, Words
from smallpool_shared.errors import Refusal
from smallpool_shared.families.registry import family_for
from smallpool_shared.folds import held_out
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.privacy.policy import Privacy, private_by_default
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import MAX_ROUNDS, MAX_WORDS, MIN_MEMBERS, Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import MAX_NOISY_WORDS, NoisyQuery
from smallpool_shared.sums.query import Shapes, size_of

SNAPSHOT_STEP = 20
MIN_ROWS = 20
_MARGIN = 0.5  # of a column's span: how far its most extreme values may stand out
_TRIES = 6


class Limits(Privacy):
    """
    A business can make the rules stricter, never looser. It answers only with noise, within its
    own guarantee, unless its owner has consented to none. Unless it `trusts_members` to add their
    shares of the noise, it adds all of it.
    """

    kind: ClassVar[str] = "limits"
    upgrades = (private_by_default,)

    min_members: int = Field(MIN_MEMBERS, ge=MIN_MEMBERS)
    min_rows: int = Field(MIN_ROWS, ge=MIN_ROWS)
    trusts_members: bool = True


def check_ask(ask: Ask, limits: Limits) -> None:
    """Looks at no row, so that under epsilon a refusal says nothing about them."""
    if ask.members < limits.min_members:
        raise Refusal(f"a sum needs at least {limits.min_members} members")
    if not 0 <= ask.step < MAX_ROUNDS:
        raise Refusal(f"a run may have at most {MAX_ROUNDS} rounds")
    _check_size(ask.query.shapes(), MAX_WORDS)
    if isinstance(ask.query, NoisyQuery):
        _check_size(ask.query.summed_shapes(), MAX_NOISY_WORDS)


def _check_size(shapes: Shapes, most: int) -> None:
    if any(length < 0 for shape in shapes.values() for length in shape):
        raise Refusal("the query's answer would have a negative length")
    if size_of(shapes) > most:
        raise Refusal(f"an answer may hold at most {most:,} numbers")


def released(ask: Ask, words: Words, first_audience: str) -> Words:
    """What may leave of an answer that was first worked out for `first_audience`."""
    if not ask.query.for_one_roster:
        return words
    if ask.attempt:
        return np.zeros_like(words)
    if ask.audience != first_audience:
        raise Refusal("it has answered this query for another roster")
    return words


def check_rows(rows: Rows, schema: Schema, limits: Limits) -> None:
    if len(rows) < limits.min_rows:
        raise Refusal(f"it has fewer than {limits.min_rows} rows with a known outcome to share")
    for column, values in zip(schema.columns, rows.values.T, strict=True):
        if not column.categories:
            _check_unit(column.name, values, column.low, column.high)
    if family_for(schema.target).has_dispersion:
        _check_unit(schema.target.name, rows.y, schema.target.low, schema.target.high)


def to_fit(rows: Rows, settings: Settings) -> Rows:
    """A run that holds rows out must not differ from one that does not by a row or two."""
    is_out = held_out(rows, settings)
    if 0 < (count := int(is_out.sum())) < SMALLEST_CELL:
        inside = np.flatnonzero(~is_out)
        is_out[inside[np.argsort(rows.keys[inside])[: SMALLEST_CELL - count]]] = True
    return rows.take(~is_out)


def shareable(rows: Rows, schema: Schema) -> Rows:
    """The rows with no category, blank or extreme that fewer than SMALLEST_CELL of them hold."""
    values, y, target = rows.values.copy(), rows.y, schema.target
    family = family_for(target)
    # The summary of an outcome that one customer holds is that customer's row.
    is_alone = family.lone_rows(y)
    values[is_alone] = cells.hot_deck(rows.take(~is_alone), int(is_alone.sum()))
    if family.has_dispersion:
        y = cells.winsorised(y, target.low, target.high, _MARGIN)
    shared = rows.replace(values=values, y=y)
    is_coded = np.array([c.type in ("category", "boolean") for c in schema.columns], dtype=bool)
    for _ in range(_TRIES):
        shared = _merged(shared, schema)
        is_exposed = cells.between_cells(shared, is_coded)
        if len(rows) < SMALLEST_CELL or not is_exposed.any():
            return shared
        shared = cells.twinned(shared, is_exposed, is_coded)
    return shareable(rows.take(~is_exposed), schema)


def for_curves(shared: Rows, schema: Schema, encoder: Encoder) -> Rows:
    """
    A curve's ramps add up to a cell for each range between its bends, and products of features
    show a cell's rows. Once rare numbers have joined their neighbours, no range holds one row.
    """
    values = shared.values.copy()
    is_curved = ~np.isin(encoder.form, (Form.LINEAR, Form.BLANK))
    for index, column in enumerate(schema.columns):
        if column.type == "number" and index in encoder.column[is_curved]:
            values[:, index] = cells.grouped(values[:, index], shared.keys)
    return shared.replace(values=values)


def _merged(rows: Rows, schema: Schema) -> Rows:
    values = rows.values.copy()
    for column, own in zip(schema.columns, values.T, strict=True):
        if column.type == "number":
            own[:] = cells.winsorised(own, column.low, column.high, _MARGIN)
            # Runs with and without curves must not differ by a few rows.
            grouped = cells.grouped(own, rows.keys)
            if (np.abs(grouped - own) > 0).sum() < 2 * SMALLEST_CELL:
                own[:] = grouped
        elif column.type == "date":
            # Dates are not grouped, which would blur seasons, so their ends get only a few steps.
            margin = min(2 * SMALLEST_CELL / max((~np.isnan(own)).sum(), 1), _MARGIN)
            own[:] = cells.on_common_weekdays(
                cells.winsorised(own, column.low, column.high, margin)
            )
        else:
            own[:] = cells.merged_categories(own)
    return rows.replace(values=values)


def _check_unit(name: str, values: FloatsWithBlanks, low: float, high: float) -> None:
    known = values[~np.isnan(values)]
    if ((known < low) | (known > high)).sum() > max(len(known) / 2, SMALLEST_CELL - 1):
        raise Refusal(f"most of its '{name}' lies outside the schema's range: check the unit")

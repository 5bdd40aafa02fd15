"""
The rows that a business answers from.

Two totals that differ by one customer show that customer. So the set of customers is either the
same as before, or SNAPSHOT_STEP or more away from every set that was shared earlier.
The same holds for edits to their values.
"""

from typing import ClassVar

import numpy as np

from smallpool_client.answering.customers import repeats_before
from smallpool_client.answering.rules import SNAPSHOT_STEP
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Words
from smallpool_shared.folds import scramble
from smallpool_shared.schema.align import align, same_target
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record

_REMEMBERED = 64


class SharedSet(Record):
    """
    An earlier snapshot's customers, but for the `forgotten` ones, who are only counted. A mark
    stands for a customer and outcome, and its `contents` also for the values.
    """

    keys: Words
    marks: Words
    contents: Words
    forgotten: int = 0

    @classmethod
    def of(cls, rows: Rows) -> "SharedSet":
        marks = _marks(rows)
        return cls(
            keys=rows.keys, marks=marks, contents=marks + scramble(keys_from_values(rows.values))
        )

    def distance(self, own: Words, other: Words) -> int:
        return max(len(other), len(own) + self.forgotten) - int(np.isin(other, own).sum())

    def without(self, keys: Words) -> "SharedSet":
        keep = ~np.isin(self.keys, keys)
        forgotten = self.forgotten + int((~keep).sum())
        return SharedSet(
            keys=self.keys[keep],
            marks=self.marks[keep],
            contents=self.contents[keep],
            forgotten=forgotten,
        )


class Snapshot(Record):
    kind: ClassVar[str] = "snapshot"

    layout: Schema
    rows: Rows
    shared: tuple[SharedSet, ...]  # the last one is `rows`

    def without(self, keys: Words) -> "Snapshot":
        return Snapshot(
            layout=self.layout,
            rows=self.rows.take(~np.isin(self.rows.keys, keys)),
            shared=tuple(earlier.without(keys) for earlier in self.shared),
        )


def next_snapshot(last: Snapshot | None, schema: Schema, current: Rows) -> Snapshot:
    """The snapshot for a new run. It is `last` itself when nothing may move."""
    if last is None or not same_target(last.layout, schema):
        return _moved((), schema, current)
    if _is_far(last.shared, current):
        return _moved(last.shared, schema, current)
    if last.shared[-1].forgotten:
        return _moved(last.shared, schema, _thinned(last.shared, current))
    rows = align(last.rows, last.layout, schema)
    edited = _with_edits(rows, current)
    if edited is not rows and _edits_are_far(last.shared, edited):
        return _moved(last.shared, schema, edited)
    return last if rows is last.rows else Snapshot(layout=schema, rows=rows, shared=last.shared)


def _moved(shared: tuple[SharedSet, ...], schema: Schema, rows: Rows) -> Snapshot:
    return Snapshot(layout=schema, rows=rows, shared=(*shared, SharedSet.of(rows))[-_REMEMBERED:])


def _marks(rows: Rows) -> Words:
    """One per row, from its key and outcome, and distinct where rows repeat."""
    marks = scramble(rows.keys ^ scramble(rows.y.view(np.uint64)))
    return marks + repeats_before(marks).astype(np.uint64)


def _is_far(shared: tuple[SharedSet, ...], rows: Rows) -> bool:
    marks = _marks(rows)
    return all(old.distance(old.marks, marks) >= SNAPSHOT_STEP for old in reversed(shared))


def _edits_are_far(shared: tuple[SharedSet, ...], rows: Rows) -> bool:
    """Undoing a faulty export must not leave one real edit as the whole difference."""
    contents = SharedSet.of(rows).contents
    return not any(0 < old.distance(old.contents, contents) < SNAPSHOT_STEP for old in shared)


def _thinned(shared: tuple[SharedSet, ...], rows: Rows) -> Rows:
    """Leaves out other rows too, so that a forgotten customer's absence does not show them."""
    order = np.random.default_rng().permutation(len(rows))
    for dropped in range(1, len(rows)):
        if _is_far(shared, kept := rows.take(np.sort(order[dropped:]))):
            return kept
    return rows.take(order[:0])


def _with_edits(rows: Rows, current: Rows) -> Rows:
    """The same customers with today's values, in each column where enough of them changed."""
    _, here, there = np.intersect1d(_marks(rows), _marks(current), return_indices=True)
    before, now = rows.values[here], current.values[there]
    edited = (before != now) & ~(np.isnan(before) & np.isnan(now))
    moves = edited.sum(axis=0) >= SNAPSHOT_STEP
    if not moves.any():
        return rows
    values = rows.values.copy()
    values[here] = np.where(moves, now, before)
    return rows.replace(values=values)

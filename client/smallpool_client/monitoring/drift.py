"""
How the rows being scored differ from the rows that the model learned from, column by column.

A column's `gap` is the largest difference between the two in the share of rows that are blank,
hold one category, or lie above one number. It has drifted when the gap is large, and beyond
chance by Hoeffding's bound P(gap > g) <= 2 exp(-2 g^2 / (1/n + 1/m)), shared among all the tests.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from smallpool_client.monitoring.tables import Mask
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Column, Schema
from smallpool_shared.wire.records import Record

LARGE_GAP = 0.2
FEWEST_ROWS = 20
_FALSE_ALARMS = 0.01


class ColumnDrift(Record):
    """`words` may hold a customer's value: show it at home only."""

    column: str
    gap: float
    has_drifted: bool
    words: str


def drift(
    schema: Schema,
    training: FloatsWithBlanks,
    scored: FloatsWithBlanks,
    ageing: Collection[str] = (),
) -> list[ColumnDrift]:
    """
    Largest gap first. Empty if either side (rows, columns) has too few rows to say. Dates and the
    `ageing` columns move with time alone, so only their blanks are compared.
    """
    if min(len(training), len(scored)) < FEWEST_ROWS:
        return []
    tests = sum(len(column.categories) + 2 for column in schema.columns)
    found = []
    for column, before, now in zip(schema.columns, training.T, scored.T, strict=True):
        options = []
        ages = column.type == "date" or column.name in ageing
        for what, among, then, today in _questions(column, before, now, ages):
            gap = abs(today.mean() - then.mean())
            chance = math.log(2 * tests / _FALSE_ALARMS) * (1 / len(then) + 1 / len(today)) / 2
            words = (
                f"'{column.name}' is {what} in {today.mean():.0%} of the rows being scored{among}, "
                f"against {then.mean():.0%} of the rows learned from."
            )
            options.append((bool(gap >= max(LARGE_GAP, math.sqrt(chance))), gap, words))
        has_drifted, gap, words = max(options, key=lambda option: option[:2])
        found.append(ColumnDrift(column=column.name, gap=gap, has_drifted=has_drifted, words=words))
    return sorted(found, key=lambda item: (not item.has_drifted, -item.gap))


def _questions(
    column: Column, before: FloatsWithBlanks, now: FloatsWithBlanks, ages: bool
) -> Iterator[tuple[str, str, Mask, Mask]]:
    yield "blank", "", np.isnan(before), np.isnan(now)
    among = " that have a value" if np.isnan(now).any() else ""
    before, now = before[~np.isnan(before)], now[~np.isnan(now)]
    if ages or not len(before) or not len(now):
        return
    if column.type == "number":
        cuts = np.union1d(before, now)
        then, today = (np.searchsorted(np.sort(x), cuts, "right") / len(x) for x in (before, now))
        cut = cuts[np.abs(then - today).argmax()]
        yield f"above {cut:,.10g} {column.unit}".rstrip(), among, before > cut, now > cut
        return
    names = dict(enumerate(column.categories)) or {1: "yes"}
    for code, name in names.items():
        yield f"'{name}'", among, before == code, now == code
    if column.categories:
        yield "a value that the schema does not list", among, before == UNSEEN, now == UNSEEN

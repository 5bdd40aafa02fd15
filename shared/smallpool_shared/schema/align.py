"""Rows under another version of the schema."""

from operator import attrgetter

import numpy as np

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import UNSEEN, Rows
from smallpool_shared.schema.schema import Schema


def same_target(first: Schema, second: Schema) -> bool:
    meaning = attrgetter("task", "labels", "exposure")
    return bool(meaning(first.target) == meaning(second.target))


def align(rows: Rows, old: Schema, new: Schema) -> Rows:
    """Columns and categories match by name. A column that `old` lacks is blank."""
    if old == new:
        return rows
    if not same_target(old, new):
        raise SmallpoolError("The model is for another outcome than the schema's. Train again.")
    known = {(column.name, column.type): index for index, column in enumerate(old.columns)}
    values = np.full((len(rows), len(new.columns)), np.nan)
    for index, column in enumerate(new.columns):
        if (source := known.get((column.name, column.type))) is None:
            continue
        values[:, index] = rows.values[:, source]
        codes = {name: code for code, name in enumerate(column.categories)}
        for code, name in enumerate(old.columns[source].categories):
            values[rows.values[:, source] == code, index] = codes.get(name, UNSEEN)
    return rows.replace(values=values)

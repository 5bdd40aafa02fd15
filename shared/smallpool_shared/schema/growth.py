"""How a schema may change while a network runs, and moving rows between its versions."""

import numpy as np

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import UNSEEN, Rows
from smallpool_shared.schema.schema import Schema


def check_growth(old: Schema, new: Schema) -> None:
    """Stored rows and earlier models must keep their meaning, so a schema only gains, at the end."""
    problem = _first_loss(old, new)
    if problem:
        raise SmallpoolError(
            f"The new schema {problem}. A running network can gain columns and categories at the "
            "end of their lists, and change aliases and ranges. For anything else, start a new one."
        )


def rows_for(wanted: Schema, rows: Rows, current: Schema) -> Rows:
    """Rows that follow `current`, as an earlier or later version of that schema would hold them."""
    if wanted.columns == current.columns:
        return rows
    position = {column.name: j for j, column in enumerate(current.columns)}
    values = np.full((len(rows), len(wanted.columns)), np.nan)
    for j, column in enumerate(wanted.columns):
        if column.name in position:
            values[:, j] = rows.values[:, position[column.name]]
        if column.categories:
            values[values[:, j] >= len(column.categories), j] = UNSEEN
    return Rows(values=values, y=rows.y, keys=rows.keys)


def _first_loss(old: Schema, new: Schema) -> str | None:
    before, after = old.target, new.target
    if (before.name, before.task, before.labels) != (after.name, after.task, after.labels):
        return "changes the target"
    if new.identifiers[: len(old.identifiers)] != old.identifiers:
        return "changes the identifiers"
    for j, column in enumerate(old.columns):
        if j >= len(new.columns) or new.columns[j].name != column.name:
            return f"removes or moves the column '{column.name}'"
        if new.columns[j].type != column.type:
            return f"changes the type of '{column.name}'"
        if new.columns[j].categories[: len(column.categories)] != column.categories:
            return f"removes or moves a category of '{column.name}'"
    return None

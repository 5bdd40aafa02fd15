"""How a schema may change while a network runs."""

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.align import same_target
from smallpool_shared.schema.schema import Schema


def check_growth(old: Schema, new: Schema) -> None:
    """Stored rows and earlier models must keep their meaning, so a schema only gains."""
    problem = _first_loss(old, new)
    if problem:
        raise SmallpoolError(
            f"The new schema {problem}. A running network can gain columns and categories, and "
            "change aliases and ranges. For anything else, start a new one."
        )


def _first_loss(old: Schema, new: Schema) -> str | None:
    if old.target.name != new.target.name or not same_target(old, new):
        return "changes the target"
    if new.horizon != old.horizon:
        return "changes the horizon"
    row_numbers = set(new.row_numbers) & set(old.identifiers)
    if new.identifiers[: len(old.identifiers)] != old.identifiers or row_numbers != set(
        old.row_numbers
    ):
        return "changes the identifiers"
    columns = {column.name: column for column in new.columns}
    for column in old.columns:
        if column.name not in columns:
            return f"removes the column '{column.name}'"
        if columns[column.name].type != column.type:
            return f"changes the type of '{column.name}'"
        if not set(column.categories) <= set(columns[column.name].categories):
            return f"removes a category of '{column.name}'"
    return None

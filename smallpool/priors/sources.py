"""One public table, under the prior's names and units."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from smallpool.priors.mapping import PriorMapping
from smallpool.priors.objectives import objective_for
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_client.files.conforming.matching import find_column, match_names
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_client.files.reading.reader import read_table
from smallpool_client.files.reading.text import text_of
from smallpool_server.training.prior_matching import NO_YES
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.folds import scramble
from smallpool_shared.schema.outcomes import Purpose
from smallpool_shared.schema.schema import Target, Task
from smallpool_shared.schema.words import category_key, squash

MIN_ROWS = 100
MIN_EVENTS = 10
MOST_ROWS = 100_000
_SMALLEST_CATEGORY = 10


class SourceColumn(NamedTuple):
    """`values` are numbers, or indices into `categories`; `own_name` is the table's."""

    name: str
    own_name: str
    categories: tuple[str, ...]
    values: FloatsWithBlanks


class SourceTable(NamedTuple):
    name: str
    purpose: Purpose
    target: Target
    columns: list[SourceColumn]
    y: Floats


def read_sources(
    paths: Sequence[Path],
    mapping: PriorMapping,
    read: Callable[..., pd.DataFrame] = read_table,
) -> dict[str, pd.DataFrame]:
    """By file name. `read` takes a path and, where the mapping names one, a sheet."""
    tables = {}
    for path in paths:
        if path.name in tables:
            raise SmallpoolError(f"Two of the tables are named {path.name}. Drop or rename one.")
        sheet = mapping.source(path.name).sheet
        tables[path.name] = read(path, sheet=sheet) if sheet else read(path)
    return tables


def prepare(
    name: str, table: pd.DataFrame, target: str | None, task: Task | None, mapping: PriorMapping
) -> SourceTable:
    """Identifiers, dates and rows with a blank outcome are left out."""
    spec = mapping.source(name)
    if not (target := spec.target or target):
        raise SmallpoolError(f"{name} has no target. Give --target, or one in the mapping.")
    table = table.iloc[: spec.first_rows]
    target = find_column(table, target, "target")
    table = table.drop(columns=[find_column(table, own, "dropped") for own in spec.drop])
    names = _prior_names(name, table.drop(columns=target), mapping)
    table = table[[*sorted(names, key=lambda own: squash(names[own])), target]]
    schema = draft_schema(table, target, task=task, plain=True, min_rows=_SMALLEST_CATEGORY)
    rows = to_rows(table, schema).labelled()
    _check_outcomes(name, schema.target, rows.y)
    # Neither the order of the file nor a sample of a large one may depend on how it was sorted.
    keys = scramble(keys_from_values(np.column_stack([rows.y, rows.values])))
    rows = rows.take(np.argsort(keys)[:MOST_ROWS])
    columns = []
    for column, values in zip(schema.columns, rows.values.T, strict=True):
        new_name = names.get(column.name, column.name)
        categories = NO_YES if column.type == "boolean" else column.categories
        if (unit := spec.columns.get(new_name)) and (unit.times, unit.plus) != (1, 0):
            if column.type not in ("number", "boolean"):
                raise SmallpoolError(
                    f"The mapping converts {quote(column.name)} of {name}, which holds no numbers."
                )
            categories, values = (), values * unit.times + unit.plus
        if column.type != "date" and len(np.unique(values[~np.isnan(values)])) > 1:
            columns.append(SourceColumn(new_name, column.name, categories, values))
    if not columns:
        raise SmallpoolError(
            f"{name} has no column to learn from. It needs numbers, categories or yes/no "
            "columns that vary; identifiers and dates are left out."
        )
    outcome = Target(**schema.target.model_dump(include={"name", "task", "labels", "opposite_of"}))
    source = SourceTable(name, schema.purpose, outcome, columns, rows.y)
    return source if spec.event is None else _with_event(source, text_of(spec.event))


def turned_round(source: SourceTable) -> SourceTable:
    target = source.target.model_copy(update={"labels": source.target.labels[::-1]})
    return source._replace(target=target, y=1 - source.y)


def _prior_names(name: str, table: pd.DataFrame, mapping: PriorMapping) -> dict[str, str]:
    """{the table's name: the prior's}, for the columns to keep."""
    renamed = {
        new: find_column(table, conversion.column, "mapped")
        for new, conversion in mapping.source(name).columns.items()
    }
    wanted = {new: mapping.aliases.get(new, ()) for new in (*renamed, *mapping.aliases)}
    names = {own: new for new, own in match_names(table, wanted, renamed).items()}
    taken = set(map(squash, names.values()))
    for own in table.columns:
        if own not in names and squash(str(own)) in taken:
            raise SmallpoolError(
                f"The mapping gives another column of {name} the name of {quote(own)}. "
                "Rename or drop that one too."
            )
    only = set(map(squash, mapping.only))
    names = {own: names.get(own, str(own)) for own in table.columns}
    return {own: new for own, new in names.items() if not only or squash(new) in only}


def _check_outcomes(name: str, target: Target, y: Floats) -> None:
    objective_for(target, f" of {name}", "If it is a number, add --task regression.")
    of_each = [(y == code).sum() for code, _ in enumerate(target.labels)]
    if len(y) < MIN_ROWS or min(of_each, default=MIN_EVENTS) < MIN_EVENTS:
        each = f", and {MIN_EVENTS} of each outcome" if of_each else ""
        raise SmallpoolError(
            f"{name} is too small for a prior. It needs {MIN_ROWS} rows with a known "
            f"{quote(target.name)}{each}."
        )


def _with_event(source: SourceTable, event: str) -> SourceTable:
    keys = list(map(category_key, source.target.labels))
    if category_key(event) not in keys:
        raise SmallpoolError(
            f"The mapping's event for {source.name} is {quote(event)}, but its target holds "
            f"{quote_all(source.target.labels) or 'numbers'}."
        )
    return source if category_key(event) == keys[1] else turned_round(source)

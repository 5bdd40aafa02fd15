"""A first schema from a sample table."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import ValidationError

from smallpool_client.files.conforming import identifiers
from smallpool_client.files.conforming.conform import read_column, read_exposure
from smallpool_client.files.conforming.matching import find_column, table_name
from smallpool_client.files.drafting.clocks import counts_time
from smallpool_client.files.drafting.ranges import date_range, number_range
from smallpool_client.files.drafting.target import draft_target
from smallpool_client.files.drafting.task import task_of_numbers, task_with_exposure
from smallpool_client.files.drafting.texts import filled, merge_spellings, mostly, reads_as_number
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.dates import parse_date, parse_digits, read_dates
from smallpool_client.files.reading.numbers import read_numbers
from smallpool_client.files.reading.origin import quote
from smallpool_client.files.reading.text import BLANKS
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import FAMILIES
from smallpool_shared.schema.schema import (
    MAX_COLUMNS,
    Column,
    Schema,
    Target,
    Task,
)
from smallpool_shared.schema.words import TRUTH, category_key, names_ageing, names_rows, words_of
from smallpool_shared.wire.records import first_problem

MOST_CATEGORIES = 60
_DATE_WORDS = {"date", "day", "joined", "since", "created", "signup", "born", "dob"}


def draft_schema(
    table: pd.DataFrame,
    target: str,
    business: str | None = None,
    task: Task | None = None,
    *,
    exposure: str | None = None,
    plain: bool = False,
    min_rows: int = 1,
) -> Schema:
    """
    A category or an extreme value shapes the schema only if `min_rows` rows hold it. With `plain`,
    a numeric target is a regression unless `task` says otherwise, as a transfer prior needs.
    """
    if task is not None and task not in FAMILIES:
        raise SmallpoolError(f"The task is one of {', '.join(FAMILIES)}, not {quote(task)}.")
    target = find_column(table, target, "target")
    business = None if business is None else find_column(table, business, "business")
    if business == target:
        raise SmallpoolError(f"{quote(target)} cannot be both the target and the business.")
    names = [name for name in dict.fromkeys(table.columns) if name not in (target, business)]
    exposure = None if exposure is None else find_column(table, exposure, "exposure")
    if exposure in (target, business) and exposure is not None:
        raise SmallpoolError(f"{quote(exposure)} cannot also be the exposure. Choose another.")
    try:
        drafts = [
            (_draft_exposure if name == exposure else _draft_column)(Cells(table, name), min_rows)
            for name in names
        ]
        columns = tuple(draft for draft in drafts if isinstance(draft, Column))
        inputs = {name: d for name, d in zip(names, drafts, strict=True) if isinstance(d, Column)}
        cells = Cells(table, target)
        if exposure is not None:
            task = task or task_with_exposure(read_numbers(cells))
        outcome, purpose = draft_target(
            cells, task, min_rows, lambda y: task_of_numbers(y, _features(table, inputs), plain)
        )
        if exposure is not None:
            outcome = Target(**vars(outcome) | {"exposure": str(exposure)})
        if len(columns) > MAX_COLUMNS:
            raise SmallpoolError(
                f"{table_name(table)} has {len(columns)} columns to learn from, and the limit is "
                f"{MAX_COLUMNS}. Remove some."
            )
        named = identifiers.by_reliability([draft for draft in drafts if isinstance(draft, str)])
        positions = tuple(filter(names_rows, named))
        return Schema(
            purpose=purpose,
            target=outcome,
            columns=columns,
            identifiers=named,
            row_numbers=positions,
        )
    except ValidationError as error:
        raise SmallpoolError(f"{table_name(table)}: {first_problem(error)}.") from None


def _draft_column(cells: Cells, min_rows: int) -> Column | str | None:
    """A column to learn from, an identifier's name, or None if there is nothing to learn."""
    name, counts = str(cells.name), filled(cells, BLANKS)
    if not counts or not name:
        return None
    is_number = mostly(counts, reads_as_number)
    if is_number:
        is_date = bool(_DATE_WORDS.intersection(words_of(name))) and mostly(counts, parse_digits)
    else:
        is_date = mostly(counts, parse_date)
    if not is_date and identifiers.is_identifier(name, counts, is_text=not is_number):
        return name
    if _is_boolean(counts):
        return Column(name=name, type="boolean")
    if is_date:
        low, high = date_range(read_dates(cells), min_rows)
        return Column(name=name, type="date", low=low, high=high)
    if is_number and not identifiers.is_code(name, counts):
        values = read_numbers(cells)
        is_clock = counts_time(values)
        low, high = number_range(values, min_rows, is_clock)
        return Column(
            name=name,
            type="number",
            low=low,
            high=high,
            counts_time=is_clock,
            ages=names_ageing(name),
        )
    merged = merge_spellings(counts)
    common = [category for category, rows in merged.most_common() if rows >= min_rows]
    categories = tuple(sorted(common[:MOST_CATEGORIES], key=category_key))
    return Column(name=name, type="category", categories=categories) if categories else None


def _draft_exposure(cells: Cells, min_rows: int) -> Column:
    values = read_exposure(cells)
    if not (values > 0).any():
        raise SmallpoolError(f"The exposure {quote(str(cells.name))} holds no number above zero.")
    low, high = number_range(values, min_rows)
    return Column(name=str(cells.name), type="number", low=low, high=high)


def _features(table: pd.DataFrame, inputs: dict[str, Column]) -> Iterator[FloatsWithBlanks]:
    for name, column in inputs.items():
        values = read_column(Cells(table, name), column)
        if column.categories:
            yield from np.equal.outer(range(len(column.categories)), values).astype(float)
        else:
            yield values


def _is_boolean(counts: Counter[str]) -> bool:
    keys = set(map(category_key, counts))
    # A lone F or N may be an initial, and a lone 0 or 1 a count.
    clear = len({TRUTH.get(key) for key in keys}) == 2 or all(len(key) > 1 for key in keys)
    return clear and keys <= TRUTH.keys()

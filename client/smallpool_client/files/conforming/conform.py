"""From any table to rows that follow the schema."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.conforming.keys import keys_for, keys_for_texts, keys_from_values
from smallpool_client.files.conforming.matching import find_column, match_columns, table_name
from smallpool_client.files.reading.cells import Cells, commonest_spellings
from smallpool_client.files.reading.dates import read_dates
from smallpool_client.files.reading.numbers import parse_number, read_numbers
from smallpool_client.files.reading.origin import cell_error, quote, quote_all
from smallpool_client.files.reading.text import BLANK_WORDS, BLANKS, UNKNOWN_OUTCOMES
from smallpool_shared.arrays import FloatsWithBlanks, Words
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import family_type
from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.outcomes import guess_opposite, yes_is_event
from smallpool_shared.schema.rows import UNSEEN, Rows
from smallpool_shared.schema.schema import Column, Schema, Task
from smallpool_shared.schema.words import TRUTH, category_key, squash

__all__ = ["business_names", "key_column", "keys_for", "match_columns", "to_rows"]

_LARGEST_COUNT = 50
_ROWS_TO_SHOW_A_ZERO = 10


def to_rows(table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str] | None = None) -> Rows:
    """One row for each of the table's, in order. An absent column or target reads as blank."""
    matched = match_columns(table, schema, mapping)
    names = [column.name for column in schema.columns]
    if names and len(table) and matched.keys().isdisjoint(names):
        raise SmallpoolError(
            f"{table_name(table)} has none of the expected columns ({quote_all(names, 6)}). "
            "Check that it is the right file, or rename its columns."
        )
    values = np.full((len(table), len(names)), np.nan, order="F")
    for j, column in enumerate(schema.columns):
        if column.name in matched:
            values[:, j] = read_input(Cells(table, matched[column.name]), column, schema)
    y = np.full(len(table), np.nan)
    if schema.target.name in matched:
        y[:] = read_target(Cells(table, matched[schema.target.name]), schema)
        if (exposure := schema.exposure(values)) is not None:
            message = (
                f"this is above zero, but {quote(schema.target.exposure)} is zero. Correct one."
            )
            _refuse(Cells(table, matched[schema.target.name]), (exposure == 0) & (y > 0), message)
    return Rows(values=values, y=y, keys=_keys(table, key_column(schema, matched), values))


def business_names(table: pd.DataFrame, column: str) -> pd.Series:
    """Each row's business. Names that differ only in letter case or spaces are one business."""
    cells = Cells(table, find_column(table, column, "business"))
    if "" in cells.texts:
        raise cells.error("", "the business is blank. Fill it in or remove the row.")
    spellings = commonest_spellings(cells.counts())
    names = pd.Series([spellings[category_key(text)] for text in cells.texts], dtype=str)
    return pd.Series(names.array.take(cells.codes), index=table.index, name=cells.name)


def key_column(schema: Schema, matched: Mapping[str, str]) -> str | None:
    """The table's first identifier. A row number is none: it changes when the file is sorted."""
    usable = (
        name for name in schema.identifiers if name in matched and name not in schema.row_numbers
    )
    return next((matched[name] for name in usable), None)


def read_input(cells: Cells, column: Column, schema: Schema) -> FloatsWithBlanks:
    is_exposure = column.name == schema.target.exposure
    return read_exposure(cells, column.unit) if is_exposure else read_column(cells, column)


def read_exposure(cells: Cells, unit: str = "") -> FloatsWithBlanks:
    values = read_numbers(cells, unit)
    _refuse(cells, values < 0, "an exposure cannot be negative. Correct it, or leave it blank.")
    return values


def read_outcomes(cells: Cells, task: Task, unit: str = "") -> FloatsWithBlanks:
    y = read_numbers(cells, unit)
    message = f"this is not {WORDS[task].outcome}. Correct it, or use the task regression."
    _refuse(cells, family_type(task).impossible(y), message)
    return y


def _refuse(cells: Cells, is_wrong: NDArray[np.bool_], message: str) -> None:
    if is_wrong.any():
        raise cell_error(cells.table, int(is_wrong.argmax()), cells.name, message)


def read_column(cells: Cells, column: Column) -> FloatsWithBlanks:
    match column.type:
        case "number":
            return read_numbers(cells, column.unit)
        case "date":
            return read_dates(cells)
        case "boolean":
            return _read_booleans(cells)
        case "category":
            return cells.by_row(_positions(cells.texts, column.categories))


def _read_booleans(cells: Cells) -> FloatsWithBlanks:
    keys = [category_key(text) for text in cells.texts]
    odd = [i for i, key in enumerate(keys) if key not in TRUTH and key not in BLANK_WORDS]
    if not odd:
        return cells.by_row([TRUTH.get(key, math.nan) for key in keys])
    # A rare count, such as past cancellations, can show only 0 and 1 in the schema's sample.
    # Two of them still mean yes. A column of 1s and 2s alone is a code, and 99 a placeholder.
    filled = set(keys) - BLANK_WORDS
    is_code = filled == {"1", "2"} and len(cells.series) >= _ROWS_TO_SHOW_A_ZERO
    if not is_code and all(map(parse_number, filled)):
        counts = read_numbers(cells)
        if not ((counts < 0) | (counts > _LARGEST_COUNT)).any():
            return np.minimum(np.rint(counts), 1.0)
    text = cells.texts[odd[0]]
    raise cells.error(text, f"{quote(text)} is neither yes nor no. Use yes, no, 1, 0 or a blank.")


def _positions(texts: list[str], names: tuple[str, ...]) -> list[float]:
    """Each text's place among `names`: as written, else in any letter case, else NaN or UNSEEN."""
    exact: dict[str, float] = {name: i for i, name in enumerate(names)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    loose = dict.fromkeys(BLANKS, math.nan) | {category_key(name): i for name, i in exact.items()}
    if "yes" in loose and "no" in loose:
        loose = {word: loose["yes" if TRUTH[word] else "no"] for word in ("true", "false")} | loose
    return [exact.get(text, loose.get(category_key(text), UNSEEN)) for text in texts]


def read_target(cells: Cells, schema: Schema) -> FloatsWithBlanks:
    target = schema.target
    if family_type(target.task).is_numeric():
        return read_outcomes(cells, target.task, target.unit)
    _refuse_the_opposite(cells, schema)
    positions = _positions(cells.texts, target.labels)
    meanings = [target.means_event(label, schema.purpose) for label in target.labels]
    for i, text in enumerate(cells.texts):
        if positions[i] != UNSEEN:
            continue
        meaning = target.means_event(text, schema.purpose)
        if meanings in ([False, True], [True, False]) and meaning is not None:
            positions[i] = meanings.index(meaning)
        elif text.casefold() in UNKNOWN_OUTCOMES:
            positions[i] = math.nan
        else:
            raise cells.error(
                text,
                f"{quote(text)} is not one of the outcomes ({quote_all(target.labels)}). "
                "Correct it, or leave the cell blank if the outcome is not known yet.",
            )
    return cells.by_row(positions)


def _refuse_the_opposite(cells: Cells, schema: Schema) -> None:
    """Reading a 1 under 'retained' as a 1 under 'churned' would turn every prediction round."""
    target, own = schema.target, str(cells.name)
    if len(target.labels) != 2 or squash(own) in map(squash, (target.name, *target.aliases)):
        return
    is_turned = schema.purpose in (*target.opposite_of, *guess_opposite(target.name, target.labels))
    is_opposite = yes_is_event(own, schema.purpose) == is_turned
    if is_opposite and any(category_key(text) in TRUTH for text in cells.texts):
        raise SmallpoolError(
            f"{table_name(cells.table)}: a yes under {quote(own)} seems to mean the opposite of "
            f"the schema's {quote(target.name)}. Swap its values if so, and name it "
            f"{quote(target.name)}."
        )


def _keys(table: pd.DataFrame, identifier: str | None, values: FloatsWithBlanks) -> Words:
    if identifier is None:
        return keys_from_values(values)
    cells = Cells(table, identifier)
    keys = keys_for_texts(cells.texts)[cells.codes]
    unnamed = np.array([text.casefold() in BLANKS for text in cells.texts], bool)[cells.codes]
    if unnamed.any():
        keys[unnamed] = keys_from_values(values[unnamed])
    return keys

"""A column in a few words, so that its owner can see that it was read as they meant it."""

from collections import Counter

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.matching import find_column, match_columns
from smallpool_client.files.reading.origin import origin_of, quote, quote_all
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.days import to_date
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Column, Schema, Target

_NAMES_SHOWN = 3


def summarise_column(column: Column, values: FloatsWithBlanks) -> str:
    names = ("no", "yes") if column.type == "boolean" else column.categories
    return _summarise(column, names, values, "blank")


def summarise_target(target: Target, y: FloatsWithBlanks) -> str:
    event = "" if (label := family_for(target).event) is None else f"; the event is {label}"
    return _summarise(target, target.labels, y, "not known yet") + event


def summarise_draft(table: pd.DataFrame, schema: Schema, business: str | None) -> str:
    target, event = schema.target, family_for(schema.target).event
    task = target.task if event is None else f"the event is {quote(event)}"
    lines = [*origin_of(table).notes, f"Target: {quote(target.name)} ({task}).", *decisions(schema)]
    types = Counter(column.type for column in schema.columns)
    lines.append(f"Inputs: {', '.join(f'{n} {kind}' for kind, n in types.items()) or 'none'}.")
    if schema.identifiers:
        lines.append(f"Identifiers, never learned from: {quote_all(schema.identifiers)}.")
    used = {*match_columns(table, schema).values()}
    if business:
        used.add(find_column(table, business, "business"))
    if dropped := [str(name) for name in table.columns if name not in used]:
        lines.append(f"Left out, as blank or with only rare values: {quote_all(dropped)}.")
    return "\n".join(lines)


def decisions(schema: Schema) -> list[str]:
    """What the schema says about the columns' meaning, which a person should confirm."""
    target, lines = schema.target, []
    if family_for(target).event is None:
        lines.append(
            f"{quote(target.name)} is read as {WORDS[target.task].outcome}. "
            f"Its task is {target.task}; --task chooses another."
        )
    if target.exposure:
        lines.append(f"Its mean is proportional to the exposure {quote(target.exposure)}.")
    if target.opposite_of:
        lines.append(
            f"A yes under {quote(target.name)} is taken to deny the event of a prior for "
            f"{quote_all(target.opposite_of)}, so such a prior is turned round."
        )
    if schema.row_numbers:
        lines.append(f"Taken to number rows, not customers: {quote_all(schema.row_numbers)}.")
    if clocks := [column.name for column in schema.columns if column.counts_time]:
        lines.append(f"Taken to count time, so margins widen past its end: {quote_all(clocks)}.")
    if codes := [
        c.name for c in schema.columns if c.categories and "".join(c.categories).isdigit()
    ]:
        lines.append(f"Numbers taken as categories, with no order: {quote_all(codes)}.")
    if dates := [column.name for column in schema.columns if column.type == "date"]:
        lines.append(f"Read as dates: {quote_all(dates)}.")
    if schema.purpose != "other":
        lines.append(f"Advice is worded for {schema.purpose}.")
    return lines


def amount(part: Column | Target, value: float) -> str:
    if isinstance(part, Column) and part.type == "date":
        return to_date(value).isoformat()
    return f"{value:,.2f}".removesuffix(".00") if 1 <= abs(value) < 1e15 else f"{value:.4g}"


def _summarise(
    part: Column | Target, names: tuple[str, ...], values: FloatsWithBlanks, blank: str
) -> str:
    known = values[~np.isnan(values)]
    words = []
    if names:
        codes, counts = np.unique(known[known != UNSEEN].astype(np.intp), return_counts=True)
        shown = np.argsort(-counts, kind="stable")[:_NAMES_SHOWN]
        words = [f"{names[codes[i]]} ({counts[i]:,})" for i in shown]
        if others := len(known) - counts[shown].sum():
            words.append(f"others ({others:,})")
    elif len(known):
        words = [f"{amount(part, known.min())} to {amount(part, known.max())} {part.unit}".strip()]
    if len(known) < len(values):
        words.append(f"{len(values) - len(known):,} {blank}")
    return ", ".join(words)

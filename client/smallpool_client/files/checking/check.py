"""What smallpool understands of a table, and what looks wrong in it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from smallpool_client.files.checking.leaks import gives_away, leak_warning
from smallpool_client.files.checking.summaries import amount, summarise_column, summarise_target
from smallpool_client.files.conforming.conform import (
    key_column,
    read_input,
    read_target,
)
from smallpool_client.files.conforming.matching import match_columns, suggest_columns, table_name
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.origin import origin_of, quote, quote_all, row_name
from smallpool_client.files.reading.text import BLANKS
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Column, Schema, Target

Kind = Literal[
    "unreadable",
    "missing",
    "unit",
    "range",
    "unseen",
    "duplicate",
    "identifier",
    "leak",
    "constant",
]

_SHORTENED = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class Finding:
    """A `blocking` finding must be fixed before the table can be used; others deserve a look."""

    kind: Kind
    column: str
    message: str
    blocking: bool = False


@dataclass(frozen=True)
class ColumnReport:
    name: str
    own_name: str
    role: Literal["target", "input", "identifier"]
    summary: str


@dataclass(frozen=True)
class Check:
    """`suggestions` is a mapping for a person to confirm. `notes` say what the reader left out."""

    source: str
    rows: int
    labelled: int
    columns: tuple[ColumnReport, ...]
    suggestions: dict[str, str]
    unused: tuple[str, ...]
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]
    customers: int | None  # of an order log, whose `rows` hold most of them twice

    @property
    def ok(self) -> bool:
        return not any(finding.blocking for finding in self.findings)


def check_table(
    table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str] | None = None
) -> Check:
    """A bad cell is a finding and not an error, so that one pass reports on every column."""
    matched = match_columns(table, schema, mapping)
    findings = list(_missing(schema, matched, mapping or {}))
    reports = [
        ColumnReport(name, matched[name], "identifier", "copied to predictions")
        for name in schema.identifiers
        if name in matched
    ]
    y = np.full(len(table), np.nan)
    for part in schema.parts():
        if part.name not in matched:
            continue
        cells = Cells(table, own := matched[part.name])
        try:
            if isinstance(part, Target):
                y = values = read_target(cells, schema)
                reports.append(ColumnReport(part.name, own, "target", summarise_target(part, y)))
                findings += _constant_findings(str(own), part, y)
            else:
                values = read_input(cells, part, schema)
                reports.append(
                    ColumnReport(part.name, own, "input", summarise_column(part, values))
                )
                findings += _unseen_findings(cells, part, values)
                if gives_away(part, values, schema.target, y):
                    findings.append(Finding("leak", str(own), leak_warning(str(own))))
        except SmallpoolError as error:
            findings.append(Finding("unreadable", own, str(error), blocking=True))
        else:
            findings += _range_findings(cells, part, values)
    findings += _duplicates(table, key_column(schema, matched), np.isnan(y))
    return Check(
        source=table_name(table),
        rows=len(table),
        labelled=int((~np.isnan(y)).sum()),
        columns=tuple(reports),
        suggestions=suggest_columns(table, schema, mapping),
        unused=tuple(str(own) for own in table.columns if own not in matched.values()),
        notes=origin_of(table).notes,
        findings=tuple(sorted(findings, key=lambda finding: not finding.blocking)),
        customers=origin_of(table).customers,
    )


def value_findings(cells: Cells, column: Column, values: FloatsWithBlanks) -> list[Finding]:
    """What looks wrong in one column that has been read, whatever the outcomes."""
    return [*_unseen_findings(cells, column, values), *_range_findings(cells, column, values)]


def _missing(
    schema: Schema, matched: Mapping[str, str], mapping: Mapping[str, str]
) -> Iterator[Finding]:
    if (target := schema.target.name) not in matched:
        message = f"There is no {quote(target)} column: these rows can be scored, not learned from."
        yield Finding("missing", target, message)
    absent = [column.name for column in schema.columns if column.name not in matched]
    if absent and len(absent) == len(schema.columns):
        message = f"None of the expected columns is here ({quote_all(absent)}). Match them first."
        if {"recency", "frequency"} <= set(absent):
            message += " If this is a log of orders, say so with --orders."
        yield Finding("missing", "", message, blocking=True)
    elif unexplained := [name for name in absent if mapping.get(name) != ""]:
        message = f"Nothing matches {quote_all(unexplained)}. Predictions will do without."
        yield Finding("missing", unexplained[0], message)


def _constant_findings(own: str, target: Target, y: FloatsWithBlanks) -> Iterator[Finding]:
    known = y[~np.isnan(y)]
    if len(known) > 1 and not np.ptp(known):
        value = (
            amount(target, known[0]) if target.has_range else quote(target.labels[int(known[0])])
        )
        yield Finding(
            "constant",
            own,
            f"{quote(own)} is {value} in all {len(known):,} rows with an outcome, so they cannot "
            "show what makes a difference. Check that the export is complete.",
        )


def _unseen_findings(cells: Cells, column: Column, values: FloatsWithBlanks) -> Iterator[Finding]:
    own = str(cells.name)
    if column.type == "category" and (unseen := values == UNSEEN).any():
        names = list(dict.fromkeys(cells.texts[code] for code in np.unique(cells.codes[unseen])))
        yield Finding(
            "unseen",
            own,
            f"{quote(own)} holds {quote_all(names, 5)} in {unseen.sum():,} of its rows, which the "
            "schema does not list, so they count as average. That is usual for rare values. If one "
            f"is another spelling of {quote_all(column.categories)}, rename it.",
        )


def _range_findings(
    cells: Cells, part: Column | Target, values: FloatsWithBlanks
) -> Iterator[Finding]:
    known = values[~np.isnan(values)]
    if not len(known) or not part.has_range:
        return
    own = str(cells.name)
    expected = f"{amount(part, part.low)} to {amount(part, part.high)} {part.unit}".strip()
    outside = (values < part.low) | (values > part.high)
    largest = float(np.abs(known).max())
    is_fraction = 0 < largest <= 1 and part.high >= 50 and bool((known % 1).any())
    is_tiny = 0 < largest < part.high / 1000 and len(known) >= 10
    if (is_outside := outside.sum() > max(len(known) / 2, 2)) or is_fraction or is_tiny:
        yield Finding(
            "unit",
            own,
            f"{quote(own)} is typically {amount(part, float(np.median(known)))}, but the network "
            f"expects {expected}. Is it in another unit, such as days for months, cents for "
            "dollars or a fraction for a percentage? If so, convert it.",
            blocking=bool(is_outside),
        )
    elif outside.any():
        first = int(outside.argmax())
        yield Finding(
            "range",
            own,
            f"{quote(own)} is outside {expected} in {outside.sum():,} of its rows, first in "
            f"{row_name(cells.table, first)} ({amount(part, values[first])}). Check for typing "
            "errors, and for placeholders such as 999.",
        )


def _duplicates(
    table: pd.DataFrame, identifier: str | None, is_current: np.ndarray
) -> Iterator[Finding]:
    if identifier is None:
        # With few columns, different customers are often alike.
        if table.shape[1] >= 6 and (repeats := table.astype(str).duplicated().to_numpy()).any():
            first = row_name(table, int(repeats.argmax()))
            message = f"{repeats.sum():,} of the rows repeat an earlier one, first {first}. "
            yield Finding("duplicate", "", message + "Remove any that are the same customer.")
        return
    cells = Cells(table, identifier)
    if shortened := next(filter(_SHORTENED.fullmatch, cells.texts), None):
        cause = f"a spreadsheet has shortened it to {quote(shortened)}. Export the column as text."
        yield Finding("identifier", identifier, str(cells.error(shortened, cause)))
    ids = pd.Series(cells.texts, dtype=str).take(cells.codes)
    # A customer may appear once with a past outcome and once more, to be scored.
    pairs = pd.DataFrame({"id": ids.array, "is_current": is_current})
    repeats = (pairs.duplicated() & ~pairs["id"].str.lower().isin(BLANKS)).to_numpy()
    if repeats.any():
        again = int(repeats.argmax())
        earlier = int((pairs == pairs.iloc[again]).all(axis=1).to_numpy().argmax())
        yield Finding(
            "duplicate",
            identifier,
            f"{repeats.sum():,} of the rows repeat a customer, such as {quote(ids.iloc[again])} in "
            f"{row_name(table, earlier)} and {row_name(table, again)}. Each row is counted, so "
            "remove any that are there by mistake.",
        )

"""The customers on the page: those of the file last added, or else today's in the own data."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from smallpool_client.business.scoring import Scored
from smallpool_client.files.conforming.conform import (
    key_column,
    match_columns,
    read_target,
    to_rows,
)
from smallpool_client.files.conforming.matching import wanted_names
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.numbers import parse_number
from smallpool_client.files.reading.origin import row_name
from smallpool_client.files.reading.text import BLANK_WORDS
from smallpool_client.local.model import LocalModel
from smallpool_client.pages.views.desk import Desk
from smallpool_client.source import Source

_ROWS_TO_JUDGE = 50


@dataclass
class Listing:
    """`table` holds the rows listed, as they were read. `settled` rows were left out as known."""

    name: str
    is_upload: bool
    model: LocalModel
    table: pd.DataFrame
    scored: Scored
    settled: int
    are_all_known: bool

    @cached_property
    def identifiers(self) -> "pd.Series[str]":
        """Blank where a row has none."""
        own = key_column(self.model.layout, self.scored.matched)
        if own is None:
            return pd.Series("", index=self.table.index, dtype=str)
        cells = Cells(self.table, own)
        return pd.Series(cells.texts, dtype=str).take(cells.codes)

    @cached_property
    def sort_keys(self) -> "pd.Series[str]":
        """Numbers are padded to one length, so that C9 comes before C10."""
        padded = self.identifiers.str.lower().str.replace(r"(\d+)", "0" * 20 + r"\1", regex=True)
        return padded.str.replace(r"0*(\d{20,})", r"\1", regex=True)

    def customer(self, position: int) -> str:
        return self.identifiers.iloc[position] or row_name(self.table, position).capitalize()

    @cached_property
    def number_columns(self) -> list[str]:
        """Those that could hold a customer's value."""
        layout, matched = self.model.layout, self.scored.matched
        inputs = {column.name for column in layout.columns if column.type == "number"}
        others = {own for name, own in matched.items() if name not in inputs}
        sample, found = self.table.head(_ROWS_TO_JUDGE), []
        for own in self.table.columns:
            texts = [t for t in Cells(sample, own).texts if t.casefold() not in BLANK_WORDS]
            if own not in others and texts and all(map(parse_number, texts)):
                found.append(str(own))
        return found


def current_listing(desk: Desk) -> Listing | None:
    upload = desk.listed()
    return listing_of(desk, upload or desk.business.source(), is_upload=upload is not None)


def listing_of(desk: Desk, source: Source, *, is_upload: bool) -> Listing | None:
    desk.model()  # adapts if need be, which changes the key
    stamp = None if is_upload else desk.home.source_stamp()
    key = (source, stamp, desk.facts.local_for)
    return desk.kept("listing", key, lambda: _score(desk, source, is_upload))


def read(desk: Desk, source: Source) -> pd.DataFrame:
    """Confirming columns and scoring share one reading of a file."""
    key = (source.model_copy(update={"mapping": {}}), source.fingerprint())
    return source.load() if source.query else desk.kept("table", key, source.load)


def _score(desk: Desk, source: Source, is_upload: bool) -> Listing | None:
    model, table = desk.model(), read(desk, source)
    schema, known = model.layout, wanted_names(model.layout)
    mapping = {name: own for name, own in source.mapping.items() if name in known}
    is_open = np.ones(len(table), dtype=bool)
    if own := match_columns(table, schema, mapping).get(schema.target.name):
        is_open = np.isnan(read_target(Cells(table, own), schema))
    are_all_known = not is_open.any()
    if are_all_known and not is_upload:
        return None
    keep = is_open | are_all_known
    settled = 0 if source.orders else int((~keep).sum())  # a log's past rows are the same customers
    if len(forgotten := desk.business.forgotten()):
        keep &= ~np.isin(to_rows(table, schema, mapping).keys, forgotten)
    scored = desk.scorer.score(table, mapping, only=keep)
    name = source.describe() if source.query else Path(source.location).name
    return Listing(name, is_upload, model, table[keep], scored, settled, are_all_known)

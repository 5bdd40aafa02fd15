"""Dates in their usual spellings, as days since 1970-01-01. The time of day is dropped."""

import datetime as dt
import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from smallpool_client.files.reading.cells import FEW_ROWS, Cells
from smallpool_client.files.reading.options import DateOrder
from smallpool_client.files.reading.origin import origin_of, quote
from smallpool_client.files.reading.text import BLANK_WORDS
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.schema.days import to_date, to_day

Readings = dict[DateOrder, int]  # the day under each order that gives a real date

_EXCEL_EPOCH = -25569
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_NAMES.split(), 1) for n in (3, 4, len(name))}
_TIME = re.compile(
    r"(?:t|,? (?:at )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?"
    r"(?:z|utc|gmt)? ?(?:[-+]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b(?: of)?")
_SEPARATOR = re.compile(r"[-/., ]+")
_YEAR_MONTH = re.compile(r"(?:19|20)\d\d[-/]\d\d")


def parse_date(text: str) -> Readings:
    """Empty if the text is no date."""
    text = _ORDINAL.sub("", _WEEKDAY.sub("", _TIME.sub("", text.lower())))
    parts = _SEPARATOR.split(text.rstrip("."))
    named = [part in _MONTHS for part in parts]
    if _YEAR_MONTH.fullmatch(text):
        return _certain(parts[0], parts[1], "1")
    if len(parts) == 2 and named[0] and len(parts[1]) == 4:
        return _certain(parts[1], parts[0], "1")
    if len(parts) != 3:
        return {}
    first, second, third = parts
    if named[0]:
        return _certain(third, first, second)
    if len(first) == 4:
        return _certain(first, second, third)
    if named[1]:
        return _certain(third, second, first)
    if " " in text.replace(". ", ".") or "," in text:
        return {}
    days: dict[DateOrder, int | None] = {
        "dmy": _day(third, second, first),
        "mdy": _day(third, first, second),
        "ymd": _day(first, second, third),
    }
    return {order: day for order, day in days.items() if day is not None}


def read_dates(cells: Cells) -> FloatsWithBlanks:
    series = cells.series
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_localize(None)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "M":
        days = series.to_numpy().astype("datetime64[D]")
        return np.where(np.isnat(days), np.nan, days.astype(np.float64))
    if len(series) > FEW_ROWS and isinstance(series.dtype, pd.StringDtype):
        # Times make nearly every cell distinct, and the dates under them are few.
        cells = cells.holding(series.str.replace(f"(?i){_TIME.pattern}", "", regex=True))
    readings: dict[str, Readings] = {}
    for text in cells.texts:
        if found := parse_date(text) or parse_digits(text):
            readings[text] = found
        elif text.casefold() not in BLANK_WORDS:
            raise cells.error(text, f"{quote(text)} is not a date. Write it like 2024-03-31.")
    order = _order(cells, readings)
    for text, found in readings.items():
        if order not in found:
            cause = f"{quote(text)} does not fit the {order} order of this column. Correct it."
            raise cells.error(text, cause)
    return cells.by_row([readings[t][order] if t in readings else math.nan for t in cells.texts])


def _order(cells: Cells, readings: dict[str, Readings]) -> DateOrder:
    """The user's choice, else what the column shows, else what the rest of the table shows."""
    if chosen := origin_of(cells.table).date_order:
        return chosen
    possible = _possible(readings.values())
    if len(possible) > 1 and "ymd" in possible:
        possible.remove("ymd")  # a two-digit year comes last, unless it cannot
    unclear = [t for t, found in readings.items() if len({found.get(o) for o in possible}) > 1]
    if not unclear:
        return possible[0]
    if all("." in text[:3] for text in unclear):
        return "dmy"  # no country writes the month first with dots
    for texts in cells.neighbours():
        shown = _possible(filter(None, map(parse_date, dict.fromkeys(texts))))
        if len(fitting := [order for order in possible if order in shown]) == 1:
            return fitting[0]
    first, second = (to_date(readings[unclear[0]].get(order, 0)) for order in possible)
    raise cells.error(
        unclear[0],
        f"{quote(unclear[0])} could be {first:%d %B %Y} or {second:%d %B %Y}. Add --date-order "
        "dmy for the first, or --date-order mdy for the second.",
    )


def _possible(readings: Iterable[Readings]) -> list[DateOrder]:
    """The orders that fit every date, up to the first that contradicts those before it."""
    possible = list(_ORDERS)
    for found in readings:
        possible = [order for order in possible if order in found] or possible
    return possible


def parse_digits(text: str) -> Readings:
    """20240331, or a spreadsheet's count of days. Only for a column known to hold dates."""
    if re.fullmatch(r"(?:19|20)\d{6}", text):
        return _certain(text[:4], text[4:6], text[6:])
    if re.fullmatch(r"[1-7]\d{4}(?:[.,]\d+)?", text):
        return dict.fromkeys(_ORDERS, int(text[:5]) + _EXCEL_EPOCH)
    return {}


def _certain(year: str, month: str, day: str) -> Readings:
    found = _day(year, month, day)
    return {} if found is None else dict.fromkeys(_ORDERS, found)


def _day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        # Two-digit years run from 1950 to 2049, as in today's spreadsheets.
        full = int(year) if len(year) == 4 else 1950 + (int(year) + 50) % 100
        return to_day(dt.date(full, _MONTHS.get(month) or int(month), int(day)))
    except (ValueError, OverflowError):
        return None

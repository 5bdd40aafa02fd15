"""Numbers as people write them: 1,234.50 or 1.234,50, with currency, percent or brackets."""

import decimal
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smallpool_client.files.reading.cells import FEW_ROWS, Cells
from smallpool_client.files.reading.options import Decimal
from smallpool_client.files.reading.origin import cell_error, origin_of, quote
from smallpool_client.files.reading.text import BLANK_WORDS
from smallpool_shared.arrays import FloatsWithBlanks

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|kr\.?|Kč|zł|Rs\.?|Fr\.)"
)
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?) ?(?P<lead>{_CURRENCY})? ?(?P<inside>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?) ?"
    rf"(?P<close>\))? ?(?P<trail>%|{_CURRENCY})? ?(?P<after>[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} ?-|- ?{_CURRENCY}")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")  # minus, dash and apostrophe
_TYPOGRAPHY |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms
_GROUPED = r"(?:\d*|[1-9]\d{0,2}(?:[G' ]\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3})(?:D\d*)?(?:[eE].*)?"
_POINT = re.compile(_GROUPED.replace("G", ",").replace("D", r"\."))
_COMMA = re.compile(_GROUPED.replace("G", r"\.").replace("D", ","))
_LARGEST = 1e100


class Number(NamedTuple):
    """The value under each decimal mark (None where that mark cannot be), and '%' or a currency."""

    point: float | None
    comma: float | None
    unit: str = ""


def parse_number(text: str) -> Number | None:
    if text.isdecimal():
        return Number(float(text), float(text))
    found = _DRESSED.fullmatch(text if text.isascii() else text.translate(_TYPOGRAPHY))
    if not found:
        return Number(0.0, 0.0) if _ACCOUNTING_ZERO.fullmatch(text) else None
    before, lead, inside, digits, close, trail, after = found.groups("")
    signs = before + inside + close + after
    if signs not in ("", "+", "-", "()"):
        return None
    sign = "" if signs in ("", "+") else "-"
    # The exponent shifts a percentage exactly, where dividing by 100 would round twice.
    shift = "e-2" if trail == "%" else ""
    if shift and "e" in digits.lower():
        return None
    bare = sign + digits.replace(" ", "").replace("'", "") + shift
    point = float(bare.replace(",", "")) if _POINT.fullmatch(digits) else None
    comma = float(bare.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(digits) else None
    if point is None and comma is None:
        return None
    return Number(point, comma, "%" if shift else lead or trail)


def read_numbers(cells: Cells, unit: str = "") -> FloatsWithBlanks:
    """NaN where blank. 15% is 0.15, or 15 for a column whose `unit` is '%'."""
    values = _typed(cells)
    if values is None:
        values = _mixed(cells, unit)
    if values is None:
        values = _plain(cells)
    if values is None:
        values = _written(cells, unit)
    too_large = np.abs(values) > _LARGEST
    if too_large.any():
        position = int(too_large.argmax())
        cause = f"{values[position]} is not a usable number. Correct it or leave the cell blank."
        raise cell_error(cells.table, position, cells.name, cause)
    return values


def _typed(cells: Cells) -> FloatsWithBlanks | None:
    series = cells.series
    if series.dtype.kind not in "iuf":
        return None
    if str(series.dtype).lower() in ("float32", "float16"):
        # The digits that a person, or a CSV file, would show.
        return series.to_numpy(np.float32, na_value=np.nan).astype(str).astype(np.float64)
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series.values, dtype=np.float64)
    return series.to_numpy(np.float64, na_value=np.nan)


def _mixed(cells: Cells, unit: str) -> FloatsWithBlanks | None:
    """Real numbers among text, as in a spreadsheet. No decimal mark applies to those."""
    if cells.series.dtype != object and not isinstance(cells.series.dtype, pd.CategoricalDtype):
        return None
    objects = cells.series.to_numpy(object)
    real = np.array([isinstance(v, float | decimal.Decimal) for v in objects], dtype=bool)
    if not real.any():
        return None
    if real.all():
        return np.asarray(objects, dtype=np.float64)
    values = _written(cells.holding(cells.series.mask(real)), unit)
    values[real] = objects[real].astype(np.float64)
    return values


def _plain(cells: Cells) -> FloatsWithBlanks | None:
    """The fast path: a long column in which every cell is like 12 or 12.5."""
    if len(cells.series) <= FEW_ROWS or origin_of(cells.table).decimal == "comma":
        return None
    try:
        texts = pa.array(cells.series, pa.large_string(), from_pandas=True)
        values: FloatsWithBlanks = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None
    # One point that cannot be a thousands separator settles the column.
    dotted = texts.filter(pc.match_substring(texts, "."))[:FEW_ROWS].to_pylist()
    return values if not dotted or _marks_shown(map(parse_number, dotted)) == {"point"} else None


def _written(cells: Cells, unit: str) -> FloatsWithBlanks:
    numbers: dict[str, Number] = {}
    for text in cells.texts:
        if number := parse_number(text):
            numbers[text] = number
        elif text.casefold() not in BLANK_WORDS:
            cause = f"{quote(text)} is not a number. Correct it or leave the cell blank."
            raise cells.error(text, cause)
    mark = _decimal_mark(cells, numbers)
    values: dict[str, float] = {}
    for text, number in numbers.items():
        value = number.point if mark == "point" else number.comma
        if value is None:
            cause = f"{quote(text)} does not fit the decimal {mark} of this column. Correct it."
            raise cells.error(text, cause)
        values[text] = round(value * 100, 12) if number.unit == unit == "%" else value
    _check_units(cells, numbers, values, unit)
    return cells.by_row([values.get(text, math.nan) for text in cells.texts])


def _decimal_mark(cells: Cells, numbers: dict[str, Number]) -> Decimal:
    """The user's choice, else what the column shows, else what the rest of the table shows."""
    origin = origin_of(cells.table)
    if origin.decimal:
        return origin.decimal
    points = sum(number.comma is None for number in numbers.values())
    commas = sum(number.point is None for number in numbers.values())
    if points or commas:
        return "point" if points >= commas else "comma"
    unclear = [text for text, number in numbers.items() if number.point != number.comma]
    if not unclear:
        return "point"
    shown: set[Decimal] = set()
    for texts in cells.neighbours():
        parsed = [parse_number(text) for text in set(texts) if text.casefold() not in BLANK_WORDS]
        if all(parsed):
            shown |= _marks_shown(parsed)
    if len(shown) == 1:
        return shown.pop()
    if origin.point_is_usual and not any("," in text for text in unclear):
        return "point"
    number = numbers[unclear[0]]
    raise cells.error(
        unclear[0],
        f"{quote(unclear[0])} could be {number.point:g} or {number.comma:g}. Add --decimal point "
        "for the first, or --decimal comma for the second.",
    )


def _marks_shown(numbers: Iterable[Number | None]) -> set[Decimal]:
    return {"point" if n.comma is None else "comma" for n in numbers if n and None in n}


def _check_units(
    cells: Cells, numbers: dict[str, Number], values: dict[str, float], unit: str
) -> None:
    units = list(dict.fromkeys(number.unit for number in numbers.values() if number.unit))
    if len(units) > 1:
        text = next(text for text, number in numbers.items() if number.unit == units[1])
        cause = f"{quote(text)} is in {units[1]}, but rows above are in {units[0]}. Use one unit."
        raise cells.error(text, cause)
    if units == ["%"] and unit != "%":
        for text, number in numbers.items():
            if not number.unit and abs(values[text]) > 1:
                cause = f"{quote(text)} has no % sign, but other rows do. Write them all one way."
                raise cells.error(text, cause)

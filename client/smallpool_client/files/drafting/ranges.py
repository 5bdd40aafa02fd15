"""Plausible ranges: round numbers with headroom, so that no bound is one customer's value."""

import datetime as dt
import math

import numpy as np

from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.schema.days import to_date, to_day

_HEADROOM = 0.25
_YEARS_AHEAD = 5
_STRAYS = 2


def number_range(
    values: FloatsWithBlanks, min_rows: int, counts_time: bool = False
) -> tuple[float, float]:
    least, most = _extremes(values, min_rows)
    span = most - least if most - least > 1e-9 * abs(most) else abs(most) or 1.0
    # A count of weeks keeps growing after the sample ends.
    ahead = 1.0 if counts_time else _HEADROOM
    power = math.floor(math.log10(max(span / 5, 1e-100)))
    step = next((m for m in (1, 2, 5) if m * 10.0**power >= span / 5), 10) * 10.0**power
    low = round(math.floor((least - _HEADROOM * span) / step) * step, -power)
    high = round(math.ceil((most + ahead * span) / step) * step, -power)
    return (max(low, 0.0) if least >= 0 else low), high


def outcome_range(values: FloatsWithBlanks, min_rows: int) -> tuple[float, float]:
    """A range from 0 keeps forecasts from going below it, and a refund must not undo that."""
    low, high = number_range(values, min_rows)
    is_amount = _extremes(values, max(min_rows, _STRAYS + 1))[0] >= 0
    return (max(low, 0.0) if is_amount else low), high


def date_range(values: FloatsWithBlanks, min_rows: int) -> tuple[float, float]:
    first, last = (to_date(day).year for day in _extremes(values, min_rows))
    years = max(first - 1, dt.MINYEAR), min(last + 1 + _YEARS_AHEAD, dt.MAXYEAR)
    return to_day(dt.date(years[0], 1, 1)), to_day(dt.date(years[1], 1, 1))


def _extremes(values: FloatsWithBlanks, min_rows: int) -> tuple[float, float]:
    """The furthest values that `min_rows` rows reach."""
    known = np.sort(values[~np.isnan(values)])
    skip = min(min_rows - 1, (len(known) - 1) // 2)
    return float(known[skip]), float(known[-1 - skip])

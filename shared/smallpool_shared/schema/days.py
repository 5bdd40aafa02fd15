"""Dates as the schema and its rows hold them: days since 1970-01-01."""

import datetime as dt
import math

_EPOCH = dt.date(1970, 1, 1)


def to_day(date: dt.date) -> int:
    return date.toordinal() - _EPOCH.toordinal()


def to_date(day: float) -> dt.date:
    return _EPOCH + dt.timedelta(days=math.floor(day))

"""One spelling for a cell, whatever its type, and the spellings of a blank."""

import datetime as dt
import re
import unicodedata

import numpy as np
import pandas as pd

DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"}
    | {"(blank)", *DASHES, "?"}
)
# These may be real categories, so they count as blank only among numbers, dates and yes/no.
BLANK_WORDS = BLANKS | {"none", "unknown", "missing", "not available", "."}
UNKNOWN_OUTCOMES = BLANK_WORDS - {"none"}

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
# How exports keep a spreadsheet from dropping zeros or running a formula: ="007" and '007.
_GUARDED = re.compile(r"""="([^"]*)"|'([-+=@].*|\d+)""")
_WHOLE = re.compile(r"-?\d+\.0")


def text_of(value: object) -> str:
    """The cell as text without stray spaces; 1 and 1.0 are both '1', and a blank is ''."""
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value).translate(_INVISIBLE)
        text = " ".join(value.split())
        if text.startswith(("'", "=")) and (guarded := _GUARDED.fullmatch(text)):
            text = guarded[1] or guarded[2] or ""
    elif value is None or value is pd.NA or value is pd.NaT:
        return ""
    elif isinstance(value, float | np.floating):
        text = str(value) if value == value else ""
    elif isinstance(value, dt.timedelta):
        text = str(value / dt.timedelta(days=1))
    elif isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    else:
        text = str(value)
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text

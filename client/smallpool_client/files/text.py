"""One spelling for a cell, whatever its type, and the forms in which names are compared."""

import datetime as dt
import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd

BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"}
    | {"(blank)", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"}
)
# These may be real categories, so they count as blank only among numbers, dates and yes/no.
BLANK_WORDS = BLANKS | {"none", "unknown", "missing", "not available", "."}

_YES = "1 yes y true t ja j oui si sí sim wahr vrai verdadero vero waar"
_NO = "0 no n false f nein nee non não falsch faux falso onwaar"
TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_WHOLE = re.compile(r"-?\d+\.0")
_PADDED_WHOLE = re.compile(r"-?\d+[.,]00")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def text_of(value: object) -> str:
    """The cell as text without stray spaces; 1 and 1.0 are both '1', and a blank is ''."""
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value).translate(_INVISIBLE)
        text = " ".join(value.split())
    elif (
        value is None
        or value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float | np.floating) and value != value)
    ):
        return ""
    elif isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    else:
        text = str(value)
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text


@lru_cache(maxsize=8192)
def squash(name: str) -> str:
    """'Monthly Charges', 'monthly_charges' and 'MonthlyCharges' are one name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def words_of(name: str) -> list[str]:
    """'customerID' is ['customer', 'id']."""
    return [word.casefold() for word in _WORD.findall(name)]


def category_key(text: str) -> str:
    """The form in which categories and labels are compared: 'Gold' is 'GOLD', and 1.00 is 1."""
    return text[:-3] if _PADDED_WHOLE.fullmatch(text) else text.casefold()

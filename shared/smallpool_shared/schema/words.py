"""The forms in which names, categories and truth values are compared."""

import re
import unicodedata
from functools import lru_cache

_YES = "1 yes y true t ja j oui si sí sim wahr vrai verdadero vero waar"
_NO = "0 no n false f nein nee non não falsch faux falso onwaar"
TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

_PADDED_WHOLE = re.compile(r"-?\d+[.,]00")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ROW_NUMBER = re.compile(r"(row|line)(id|no|num|number|names?)?|index|unnamed\d+|#")
_CLOCKS = {"week", "month", "year", "day", "period", "quarter", "time", "t"}
_COUNTERS = {"number", "no", "nr", "num", "index"}
# All that is made from an order log, but for the average order, depends on how long the log is.
AGEING = {"tenure", "recency", "frequency", "monetary", "recentorders", "trend", "refunds"}


@lru_cache(maxsize=8192)
def squash(name: str) -> str:
    """'Monthly Charges', 'monthly_charges' and 'MonthlyCharges' are one name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def words_of(name: str) -> list[str]:
    """'customerID' is ['customer', 'id']."""
    return [word.casefold() for word in _WORD.findall(name)]


def category_key(text: str) -> str:
    """The form in which categories and labels are compared: 'Gold' is 'GOLD.', and 1.00 is 1."""
    if _PADDED_WHOLE.fullmatch(text):
        return text[:-3]
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded[:-1] if folded.endswith(".") and folded[-3:-1].isalpha() else folded


def names_ageing(*names: str) -> bool:
    """Whether `smallpool orders` gives any of these names to a column that `ages`."""
    return not AGEING.isdisjoint(map(squash, names))


def names_rows(name: str) -> bool:
    """Whether this is an English name for a row's position in its file."""
    return bool(_ROW_NUMBER.fullmatch(squash(name)))


def names_time(name: str) -> bool:
    """Whether this is the English name of a count of time, such as 'week number'."""
    words = set(words_of(name)) - _COUNTERS
    return bool(words) and words <= _CLOCKS

"""A column's distinct texts, each with its number of rows."""

from collections import Counter
from collections.abc import Callable

from smallpool_client.files.reading.cells import Cells, commonest_spellings
from smallpool_client.files.reading.numbers import parse_number
from smallpool_client.files.reading.text import BLANK_WORDS
from smallpool_shared.schema.words import category_key

_SAMPLE_VALUES = 500
_NOT_FINITE = {"inf", "-inf", "infinity", "-infinity", "#div/0!", "#value!", "#ref!", "#num!"}


def filled(cells: Cells, blanks: frozenset[str]) -> Counter[str]:
    return Counter({t: n for t, n in cells.counts().items() if t.casefold() not in blanks})


def merge_spellings(counts: Counter[str]) -> Counter[str]:
    """In alphabetical order, so that ties never depend on the order of the rows."""
    spellings = commonest_spellings(counts)
    merged: Counter[str] = Counter()
    for text in sorted(counts, key=category_key):
        merged[spellings[category_key(text)]] += counts[text]
    return merged


def reads_as_number(text: str) -> bool:
    return bool(parse_number(text)) or text.casefold() in _NOT_FINITE


def mostly(counts: Counter[str], parse: Callable[[str], object]) -> bool:
    """
    All values parse, or so many do that the rest are typing errors. Those must be reported:
    reading the column as categories would hide them.
    """
    texts = sorted(text for text in counts if text.casefold() not in BLANK_WORDS)
    sample = texts[:: len(texts) // _SAMPLE_VALUES + 1]
    good = sum(bool(parse(text)) for text in sample)
    return good == len(sample) > 0 or good >= max(12, 0.8 * len(sample))

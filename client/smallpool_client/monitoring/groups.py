"""Any column of the owner's table as a few named groups."""

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.matching import find_column
from smallpool_client.files.reading.cells import Cells, commonest_spellings
from smallpool_client.files.reading.numbers import parse_number, read_numbers
from smallpool_client.files.reading.origin import quote
from smallpool_client.files.reading.text import BLANKS
from smallpool_shared.arrays import FloatsWithBlanks, Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.words import category_key
from smallpool_shared.wording import printable

MAX_GROUPS = 50
_FEW_NUMBERS = 10
_BLANK = "(blank)"


def groups_of(table: pd.DataFrame, column: str) -> tuple[str, list[str], Integers]:
    """The column as the table spells it, the groups' names, and each row's group (n,)."""
    column = find_column(table, column, "group")
    cells = Cells(table, column)
    spellings = commonest_spellings(cells.counts())
    keys = sorted(spellings.keys() - BLANKS)
    if len(keys) > _FEW_NUMBERS and all(map(parse_number, keys)):
        return column, *_quarters(read_numbers(cells))
    if len(keys) > MAX_GROUPS:
        raise SmallpoolError(
            f"{quote(column)} has {len(keys):,} different values, and a report takes at most "
            f"{MAX_GROUPS} groups. Name a column such as a region or an age band."
        )
    place = {key: code for code, key in enumerate(keys)}
    codes = cells.by_row([place.get(category_key(text), len(keys)) for text in cells.texts])
    return column, [*(printable(spellings[key]) for key in keys), _BLANK], codes.astype(np.int64)


def _quarters(numbers: FloatsWithBlanks) -> tuple[list[str], Integers]:
    cuts = np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75, 1], method="lower"))
    codes = np.searchsorted(cuts, numbers)  # blanks sort last
    ends = (sorted({numbers[codes == k].min(), top}) for k, top in enumerate(cuts))
    names = [" to ".join(f"{end:,.10g}" for end in pair) for pair in ends]
    return [*names, _BLANK], codes

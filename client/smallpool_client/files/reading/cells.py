"""A column as its distinct values, so that each is parsed once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.reading.origin import cell_error
from smallpool_client.files.reading.text import text_of
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.words import category_key

FEW_ROWS = 64  # below this, plain Python beats the fixed cost of a vectorised call
_SAMPLE_ROWS = 2000


class Cells:
    """Row i holds `texts[codes[i]]`. Texts are in order of first appearance."""

    def __init__(self, table: pd.DataFrame, name: Hashable) -> None:
        self.table, self.name = table, name

    @cached_property
    def series(self) -> pd.Series:
        column = self.table[self.name]
        if isinstance(column, pd.DataFrame):
            if not all(column.iloc[:, 0].equals(other) for _, other in column.items()):
                raise SmallpoolError(f"Two different columns are named '{self.name}'. Rename one.")
            column = column.iloc[:, 0]
        return column

    def holding(self, series: pd.Series) -> "Cells":
        """The same place in the table, with other values."""
        other = Cells(self.table, self.name)
        other.series = series
        return other

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.intp], list[str]]:
        series = self.series
        if len(series) <= FEW_ROWS or series.dtype == object:
            seen: dict[str, int] = {}
            # `tolist` has a large fixed cost for text with blanks.
            cells = series.array if isinstance(series.dtype, pd.StringDtype) else series.tolist()
            codes = [seen.setdefault(text_of(value), len(seen)) for value in cells]
            return np.array(codes, dtype=np.intp), list(seen)
        found, values = pd.factorize(series, use_na_sentinel=False)
        return found, [text_of(value) for value in values.tolist()]

    @property
    def texts(self) -> list[str]:
        return self._distinct[1]

    @property
    def codes(self) -> NDArray[np.intp]:
        return self._distinct[0]

    def by_row(self, parsed: Sequence[float]) -> FloatsWithBlanks:
        """From one number per text to one per row."""
        return np.array(parsed, dtype=np.float64)[self.codes]

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts, np.bincount(self.codes).tolist(), strict=True):
            counts[text] += count
        return counts

    def error(self, text: str, cause: str) -> SmallpoolError:
        """An error that points at the first row holding `text`."""
        position = int(np.argmax(self.codes == self.texts.index(text)))
        return cell_error(self.table, position, self.name, cause)

    def neighbours(self) -> Iterator[list[str]]:
        """Texts from each other column, which may show how this table writes numbers or dates."""
        for name, column in self.table.head(_SAMPLE_ROWS).items():
            if name != self.name and column.dtype.kind not in "biufmM":
                yield [text_of(v) for v in column.tolist() if isinstance(v, str)]


def commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each category key, the spelling that most rows use."""
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings.setdefault(category_key(text), text)
    return spellings

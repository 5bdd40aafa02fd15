"""
A cell is the rows that share a value of one column. Summaries add up each cell's rows, so a small
cell shows them. These functions leave no cell with fewer than SMALLEST_CELL rows.
"""

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import FloatsWithBlanks, Words
from smallpool_shared.folds import scramble
from smallpool_shared.schema.rows import Rows

SMALLEST_CELL = 3
_WEEK = 7
_BLANK = -2  # as a code, below UNSEEN


def merged_categories(cells: FloatsWithBlanks) -> FloatsWithBlanks:
    """Merged, never zeroed: a row with no category would be the intercept less the others."""
    if not len(cells):
        return cells
    distinct, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.where(counts[which] < SMALLEST_CELL, distinct[counts.argmax()], cells)


def winsorised(cells: FloatsWithBlanks, low: float, high: float, margin: float) -> FloatsWithBlanks:
    """Merges rare blanks, and pulls the few farthest values to within `margin` of the span."""
    is_blank = np.isnan(cells)
    known = np.sort(np.clip(cells[~is_blank], low, high))
    if len(known) < SMALLEST_CELL:
        return np.full_like(cells, np.nan)
    if is_blank.sum() < SMALLEST_CELL:
        cells = np.where(is_blank, np.median(known), cells)
    bottom, top = sorted(known[[SMALLEST_CELL - 1, -SMALLEST_CELL]])
    beyond = margin * (top - bottom)
    return np.clip(cells, max(bottom - beyond, low), min(top + beyond, high))


def on_common_weekdays(days: FloatsWithBlanks) -> FloatsWithBlanks:
    """A weekly season makes each day of the week a category."""
    moved, known = days.copy(), ~np.isnan(days)
    weekdays = np.floor(days[known]) % _WEEK
    moved[known] += (merged_categories(weekdays) - weekdays + 3) % _WEEK - 3
    return moved


def grouped(cells: FloatsWithBlanks, keys: Words) -> FloatsWithBlanks:
    """
    For winsorised numbers. Between common values, rare ones form groups that take their mean. Where
    they are too few for a group, they take the nearest common one.
    """
    order = np.lexsort((keys, cells))[: (~np.isnan(cells)).sum()]
    values, result = cells[order], cells.copy()
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_common, common = counts[which] >= SMALLEST_CELL, distinct[counts >= SMALLEST_CELL]
    rare = np.flatnonzero(~is_common)
    gaps = is_common.cumsum()[rare]
    start = np.searchsorted(gaps, gaps)
    groups = (np.searchsorted(gaps, gaps, side="right") - start) // SMALLEST_CELL
    group = np.minimum((np.arange(len(rare)) - start) // SMALLEST_CELL, groups - 1)
    joined, first = rare[groups > 0], (start + group * SMALLEST_CELL)[groups > 0]
    result[order[joined]] = np.bincount(first, values[joined])[first] / np.bincount(first)[first]
    stray = rare[groups == 0]
    result[order[stray]] = common[np.searchsorted((common[1:] + common[:-1]) / 2, values[stray])]
    return result


def hot_deck(donors: Rows, count: int) -> FloatsWithBlanks:
    """Hot-deck imputation: each cell from another row. Typical values would bend the curves."""
    width = donors.values.shape[1]
    if not len(donors):
        return np.full((count, width), np.nan)
    turns = np.arange(count * width).reshape(count, width) % len(donors)
    return np.take_along_axis(donors.values, np.argsort(donors.keys, kind="stable")[turns], axis=0)


def between_cells(rows: Rows, is_coded: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """
    The rows that are the whole difference between two cells of categories or blanks, or between
    one and the complement of another, as where "no internet" is typed in two columns but for one
    customer. A cell is known by the sum of its rows' marks, which are as good as random.
    """
    marks = scramble(np.arange(len(rows), dtype=np.uint64))
    sums, sizes = [marks.sum(keepdims=True)], [np.array([len(rows)])]
    for cells, has_codes in zip(rows.values.T, is_coded, strict=True):
        codes = np.nan_to_num(cells, nan=_BLANK) - _BLANK if has_codes else np.isnan(cells)
        counts = np.bincount(codes.astype(np.intp))
        totals = np.zeros(len(counts), dtype=np.uint64)
        np.add.at(totals, codes.astype(np.intp), marks)
        sums += [totals, sums[0] - totals]
        sizes += [counts, len(rows) - counts]
    signature, first = np.unique(np.concatenate(sums), return_index=True)
    size = np.concatenate(sizes)[first]
    differences = [
        np.subtract.outer(signature[size == larger], signature[size == larger - 1]).ravel()
        for larger in np.intersect1d(size, size + 1)
    ]
    return np.isin(marks, np.concatenate([marks[:0], *differences]))


def twinned(rows: Rows, which: NDArray[np.bool_], is_coded: NDArray[np.bool_]) -> Rows:
    """Each of these rows takes the categories and blanks of the row that is most like it."""
    values, order = rows.values.copy(), np.argsort(rows.keys, kind="stable")
    pattern = np.where(is_coded, np.nan_to_num(values, nan=_BLANK), np.isnan(values))
    for row in order[which[order]]:
        others = order[order != row]
        # An ordinary row is a better twin than one that must change too.
        twin = others[
            ((pattern != pattern[row]).sum(axis=1) + which * len(is_coded))[others].argmin()
        ]
        values[row] = np.where(pattern[twin] == pattern[row], values[row], values[twin])
        pattern[row] = pattern[twin]
    return rows.replace(values=values)

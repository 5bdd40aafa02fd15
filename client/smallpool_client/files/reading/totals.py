"""Rows that are not records: totals, footnotes, and the header over again."""

import math
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.reading.dates import parse_date
from smallpool_client.files.reading.numbers import Number, parse_number
from smallpool_client.files.reading.text import BLANKS, text_of

_FOOT_ROWS = 10
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|average|mean"
    r"|count)(?: ?\(.*\)| all| \d+ \w+)?:?",
    re.IGNORECASE,
)


def extra_rows(
    body: pd.DataFrame, header: list[str], empty: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    extra = _repeated_headers(body, header) | _subtotals(body)
    return extra | _foot(body, empty, extra)


def is_value(text: str) -> bool:
    return bool(parse_number(text) or parse_date(text))


def _repeated_headers(body: pd.DataFrame, header: list[str]) -> NDArray[np.bool_]:
    """Exports that were pasted one below another."""
    repeated = np.zeros(len(body), dtype=bool)
    if len(header) > 1 and not is_value(header[-1]):
        for i in np.flatnonzero(body.iloc[:, -1].isin([header[-1]])):
            repeated[i] = _texts(body, i) == header
    return repeated


def _subtotals(body: pd.DataFrame) -> NDArray[np.bool_]:
    """'Subtotal', or a spreadsheet's 'North Total' below the rows of 'North'."""
    found = np.zeros(len(body), dtype=bool)
    for _, column in body.iloc[:, :2].items():
        labels = column.astype("string")
        places = np.flatnonzero(labels.str.endswith("otal").fillna(False))
        groups = {"Sub", "sub", *labels.dropna().unique().tolist()} if len(places) else set()
        for i, label in zip(places, labels.iloc[places].tolist(), strict=True):
            found[i] |= label[:-5].rstrip(" -") in groups and _only_figures(_texts(body, i))
    return found


def _foot(
    body: pd.DataFrame, empty: NDArray[np.bool_], extra: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    foot = np.zeros(len(body), dtype=bool)
    rows = np.flatnonzero(~(empty | extra))
    for count in range(len(rows) - 1, max(len(rows) - _FOOT_ROWS, 0), -1):
        i = rows[count]
        texts = _texts(body, i)
        if not (filled := [text for text in texts if text]):
            break
        label = filled[0]
        if _TOTAL.fullmatch(label) and _only_figures(texts):
            # A label that also appears above is a name, such as a business called Total.
            foot[i] = not body.iloc[:i, texts.index(label)].isin([label]).any()
        elif len(filled) == 1 < len(texts) and label == texts[0] and not is_value(label):
            is_sentence = label.count(" ") >= 3 or bool(re.search(r"^[#*(]|: |\d \w", label))
            foot[i] = is_sentence or (empty[i - 1] and " " in label)
        else:
            foot[i] = "" in texts and _adds_up(body, rows[:count], texts)
        if not foot[i]:
            break
    return foot


def _only_figures(texts: list[str]) -> bool:
    """One label, and otherwise numbers and blanks."""
    return sum(text.casefold() not in BLANKS and not parse_number(text) for text in texts) == 1


def _adds_up(body: pd.DataFrame, above: NDArray[np.intp], texts: list[str]) -> bool:
    """A totals row with no label: each figure is the sum of its column, one of them not by luck."""
    totals = {j: parse_number(text) for j, text in enumerate(texts) if text}
    is_telling = False
    for j, total in totals.items():
        if total is None:
            return False
        counts = body.iloc[above, j].value_counts()
        numbers = [parse_number(text_of(cell)) or Number(0, 0) for cell in counts.index]
        for written, terms in (
            (total.point, np.array([number.point or 0 for number in numbers])),
            (total.comma, np.array([number.comma or 0 for number in numbers])),
        ):
            if written is not None and math.isclose(terms @ counts, written, abs_tol=0.005):
                is_telling |= written not in (0, *terms) and counts[terms != 0].sum() >= 3
                break
        else:
            return False
    return is_telling


def _texts(body: pd.DataFrame, row: int | np.intp) -> list[str]:
    return [text_of(column.iat[int(row)]) for _, column in body.items()]

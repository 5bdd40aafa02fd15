"""Why a row got its prediction, in amounts that add up to it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.model import ROWS_AT_ONCE, LocalModel
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.values import Scores
from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Column
from smallpool_shared.wording import unit_after

OWN_PATTERN = "a pattern particular to this business"
_SHOWN = 3


class Explanation(NamedTuple):
    """
    prediction = base + columns.sum(axis=1) + own_pattern + uncertainty, for the event's
    probability, the likeliest class's probability, or the forecast. `base` is the prediction for
    the business's average customer; `uncertainty` is the pull of averaging over the posterior.
    """

    base: Floats  # (n,)
    columns: Floats  # (n, columns)
    own_pattern: Floats  # (n,)
    uncertainty: Floats  # (n,)


def explain(model: LocalModel, values: FloatsWithBlanks, expected: Floats) -> Explanation:
    """Parts of the score become parts of the prediction through the link's average slope."""
    family, parts = model.family, model.predictor.parts(values)
    which = family.focus(expected)
    start = np.broadcast_to(parts.base, parts.own_pattern.shape)
    end = start + parts.columns.sum(axis=1) + parts.own_pattern
    slope = family.sensitivity(start, end, which)
    base = family.expected(Scores.known(parts.base[None]))[0, which]
    columns = np.einsum("nck,nk->nc", parts.columns, slope)
    if (index := model.layout.exposure_column) is not None:
        at_own, at_typical = (family.inverse_link(end, e) for e in (values[:, index], None))
        columns[:, index] = (at_own - at_typical)[:, 0]
    own_pattern = (parts.own_pattern * slope).sum(axis=1)
    rest = expected[np.arange(len(which)), which] - base - columns.sum(axis=1) - own_pattern
    return Explanation(base, columns, own_pattern, rest)


def describe(column: Column, value: float, name: str) -> str:
    """Such as "tenure is 3 months"."""
    if value != value:
        return f"{name} is blank"
    if value == UNSEEN and column.type in ("category", "boolean"):
        return f"{name} is a new value"
    if column.type == "category":
        return f"{name} is {column.categories[int(value)]}"
    if column.type == "boolean":
        return f"{name} is {'yes' if value else 'no'}"
    if column.type == "date":
        return f"{name} is {np.datetime64(int(value // 1), 'D')}"
    return f"{name} is {_number(value, 6)} {unit_after(value, column.unit)}".rstrip()


def word_amount(model: LocalModel, amount: float) -> str:
    """Such as "+18 points"."""
    target = model.layout.target
    if WORDS[target.task].in_points:
        points = round(100 * amount, 0 if abs(amount) >= 0.0095 else 1)
        return f"{points:+g} point{'' if abs(points) == 1 else 's'}"
    return f"{'+' if amount >= 0 else ''}{_number(amount, 3)} {target.unit}".rstrip()


def top_reasons(
    model: LocalModel, values: FloatsWithBlanks, expected: Floats, names: Mapping[str, str]
) -> list[str]:
    """Each row's largest amounts, in words. `names` maps the schema's names to the user's."""
    picked, amounts = [], []
    for start in range(0, len(values), ROWS_AT_ONCE):
        chunk = slice(start, start + ROWS_AT_ONCE)
        why = explain(model, values[chunk], expected[chunk])
        lines = np.column_stack([why.columns, why.own_pattern])
        picked.append(np.argsort(-np.abs(lines), axis=1)[:, :_SHOWN])
        amounts.append(np.take_along_axis(lines, picked[-1], axis=1))
    if not picked:
        return []
    sizes = np.concatenate(amounts)
    causes = _causes(model, values, np.concatenate(picked), names)
    if WORDS[model.layout.target.task].in_points:
        sizes = np.where(np.abs(sizes) < 0.01, sizes.round(3), sizes.round(2))
    distinct, where = np.unique(sizes, return_inverse=True)
    negligible = 1e-4 * model.predictor.encoder.target_scale
    words = np.array([": " + word_amount(model, size) for size in distinct.tolist()], dtype=object)
    phrases = np.where(np.abs(sizes) > negligible, causes + words[where], "")
    return ["; ".join(filter(None, row)) or "Close to the average" for row in phrases.tolist()]


def _causes(
    model: LocalModel, values: FloatsWithBlanks, picked: NDArray[np.intp], names: Mapping[str, str]
) -> NDArray[np.object_]:
    causes = np.full(picked.shape, OWN_PATTERN, dtype=object)
    for index in np.unique(picked[picked < values.shape[1]]):
        column, is_picked = model.layout.columns[index], picked == index
        name = names.get(column.name, column.name)
        distinct, where = np.unique(values[is_picked.any(axis=1), index], return_inverse=True)
        texts = [describe(column, value, name) for value in distinct.tolist()]
        causes[is_picked] = np.array(texts, dtype=object)[where]
    return causes


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:,.{digits}g}"

"""What a model has learned: which columns matter, in which direction, and how strongly."""

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.model import LocalModel
from smallpool_client.local.predictor import Predictor
from smallpool_client.local.reasons import OWN_PATTERN, explain
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column, Schema

_POINTS, _CATEGORIES, _TAIL = 25, 8, 0.025


def amounts(model: LocalModel, rows: Rows) -> Floats:
    """(n, columns + 1): each column's part in each prediction, then SmallMLP's."""
    why = explain(model, rows.values, model.forecast(rows).expected)
    return np.column_stack([why.columns, why.own_pattern])


def importance(schema: Schema, parts: Floats) -> dict[str, float]:
    """The mean size of each of `amounts`, largest first."""
    names = [*(column.name for column in schema.columns), OWN_PATTERN]
    sizes = np.abs(parts).mean(axis=0)
    return {names[k]: float(sizes[k]) for k in np.argsort(-sizes, kind="stable") if sizes[k] > 0}


def grid_for(column: Column, values: FloatsWithBlanks) -> Floats:
    """Values to try: the commonest categories, or the middle 95% of a number's range."""
    known = values[~np.isnan(values)]
    if column.type in ("category", "boolean"):
        codes, counts = np.unique(known[known >= 0], return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_CATEGORIES]])
    if not len(known):
        return known
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
    return np.unique(np.linspace(low, high, _POINTS))


def effect_curve(model: LocalModel, rows: Rows, column: int, grid: Floats) -> Floats:
    """Partial dependence (grid, outputs): the mean prediction if every row had that value."""
    tried = rows.take(np.tile(np.arange(len(rows)), len(grid)))
    tried.values[:, column] = np.repeat(grid, len(rows))
    return np.asarray(model.forecast(tried).expected.reshape(len(grid), len(rows), -1).mean(axis=1))


class Yardstick:
    """
    Measures models against the network's, on some rows. Let u be a column's centred part in the
    network's score, scaled to a root mean square of 1. A model's strength is the mean of u times
    its own part. For a plain number that is the paper's coefficient, up to its sign.
    """

    def __init__(self, network: Predictor, values: FloatsWithBlanks) -> None:
        self._values = values
        shared = self._centred_parts(network)
        self.network: Floats = np.sqrt((shared**2).mean(axis=(0, 2)))
        self._unit = shared / np.maximum(self.network, 1e-300)[:, None]

    def strongest(self, count: int) -> list[int]:
        return [k for k in np.argsort(-self.network)[:count].tolist() if self.network[k] > 1e-9]

    def strengths(self, predictor: Predictor) -> Floats:
        return np.asarray((self._centred_parts(predictor) * self._unit).mean(axis=(0, 2)))

    def _centred_parts(self, predictor: Predictor) -> Floats:
        parts = predictor.parts(self._values).columns
        return np.asarray(parts - parts.mean(axis=0))


def evenly(count: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)

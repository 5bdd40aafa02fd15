"""Which columns matter, and how far the network pulls each business's view of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from smallpool_client.local.adapt import Fits
from smallpool_client.local.model import LocalModel
from smallpool_client.local.predictor import Predictor
from smallpool_client.local.reasons import OWN_PATTERN, explain
from smallpool_shared.wire.records import Floats, FloatsWithBlanks

_BUSINESSES, _ROWS = 30, 300  # enough for a picture, however large the network


class Shrinkage(NamedTuple):
    """Strengths (businesses, columns) alone and in the network, and the network's (columns,)."""

    columns: list[str]
    alone: Floats
    together: Floats
    network: Floats


def importance(models: Mapping[str, LocalModel], fits: Mapping[str, Fits]) -> dict[str, float]:
    """The mean size of each column's part in a prediction, largest first."""
    amounts = []
    for name in _some(fits):
        model, rows = models[name], fits[name].rows
        rows = rows.take(_evenly(len(rows), _ROWS // 3))
        why = explain(model, rows.values, model.forecast(rows).expected)
        amounts.append(np.column_stack([why.columns, why.own_pattern]))
    names = [*(column.name for column in model.layout.columns), OWN_PATTERN]
    sizes = np.abs(np.concatenate(amounts)).mean(axis=0)
    return {names[k]: float(sizes[k]) for k in np.argsort(-sizes, kind="stable") if sizes[k] > 0}


def shrinkage(network: LocalModel, fits: Mapping[str, Fits], columns: int) -> Shrinkage | None:
    """
    For the network's strongest columns. On rows from all over the network, let u be a column's
    part in the network's score, scaled to a root mean square of 1. A model's strength is the mean
    of u times its own part. For a plain number that is the paper's coefficient, up to its sign.
    """
    chosen = [fits[name] for name in _some(fits)]
    values = np.concatenate([own.rows.values[:_ROWS] for own in chosen])
    values = values[_evenly(len(values), _ROWS)]
    shared = _centred_parts(network.predictor, values)
    strength = np.sqrt((shared**2).mean(axis=(0, 2)))
    top = [k for k in np.argsort(-strength)[:columns] if strength[k] > 1e-9]
    if not top:
        return None
    unit = shared[:, top] / strength[top, None]

    def strengths(predictor: Predictor) -> Floats:
        return np.asarray((_centred_parts(predictor, values)[:, top] * unit).mean(axis=(0, 2)))

    return Shrinkage(
        columns=[network.layout.columns[k].name for k in top],
        alone=np.array([strengths(own.alone.predictor) for own in chosen]),
        together=np.array([strengths(own.together.predictor) for own in chosen]),
        network=strength[top],
    )


def _centred_parts(predictor: Predictor, values: FloatsWithBlanks) -> Floats:
    parts = predictor.parts(values).columns
    return np.asarray(parts - parts.mean(axis=0))


def _some(fits: Mapping[str, Fits]) -> list[str]:
    names = [name for name, own in fits.items() if len(own.rows)]
    return [names[k] for k in _evenly(len(names), _BUSINESSES)]


def _evenly(count: int, most: int) -> np.typing.NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)

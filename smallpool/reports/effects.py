"""Which columns matter, and how far the network pulls each business's view of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from smallpool_client.local import effects
from smallpool_client.local.adapt import Fits
from smallpool_client.local.effects import evenly
from smallpool_client.local.model import LocalModel
from smallpool_shared.arrays import Floats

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
        amounts.append(effects.amounts(model, rows.take(evenly(len(rows), _ROWS // 3))))
    return effects.importance(model.layout, np.concatenate(amounts))


def shrinkage(network: LocalModel, fits: Mapping[str, Fits], columns: int) -> Shrinkage | None:
    """For the network's strongest columns, on rows from all over the network."""
    chosen = [fits[name] for name in _some(fits)]
    values = np.concatenate([own.rows.values[:_ROWS] for own in chosen])
    yardstick = effects.Yardstick(network.predictor, values[evenly(len(values), _ROWS)])
    if not (top := yardstick.strongest(columns)):
        return None
    return Shrinkage(
        columns=[network.layout.columns[k].name for k in top],
        alone=np.array([yardstick.strengths(own.alone.predictor)[top] for own in chosen]),
        together=np.array([yardstick.strengths(own.together.predictor)[top] for own in chosen]),
        network=yardstick.network[top],
    )


def _some(fits: Mapping[str, Fits]) -> list[str]:
    names = [name for name, own in fits.items() if len(own.rows)]
    return [names[k] for k in evenly(len(names), _BUSINESSES)]

"""Predictions for rows that the model behind each did not learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.adapt import Fits
from smallpool_client.local.model import Forecast, LocalModel
from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.outputs import Outputs, outputs_of
from smallpool_shared.families.region import Region
from smallpool_shared.families.registry import family_for
from smallpool_shared.schema.schema import Target

NETWORK, ALONE, POOLED = "network", "alone", "pooled"


class Piece(NamedTuple):
    """Some of one business's rows. `forecast` is the network's, with its margins of error."""

    business: int
    fold: int
    y: Floats
    expected: Mapping[str, Floats]
    forecast: Forecast


@dataclass(frozen=True)
class HeldOut:
    """
    Arrays have one entry for each of n rows. `expected` holds, for each model, class
    probabilities (n, classes) or the forecast (n, 1). `folds` is None for leave-one-out, and
    `time` names the column by which each fold came after the rows learned from.
    """

    target: Target
    alpha: float
    names: tuple[str, ...]
    business: Integers
    fold: Integers
    y: Floats
    expected: Mapping[str, Floats]
    region: Region
    credible: Floats | None  # (n, 2)
    folds: int | None = None
    time: str | None = None

    @classmethod
    def of(cls, target: Target, alpha: float, names: list[str], pieces: list[Piece]) -> "HeldOut":
        sizes = [len(piece.y) for piece in pieces]
        credible = [p.forecast.credible for p in pieces if p.forecast.credible is not None]
        regions = np.concatenate([piece.forecast.region.array for piece in pieces])
        return cls(
            target=target,
            alpha=alpha,
            names=tuple(names),
            business=np.repeat([piece.business for piece in pieces], sizes),
            fold=np.repeat([piece.fold for piece in pieces], sizes),
            y=np.concatenate([piece.y for piece in pieces]),
            expected={
                model: np.concatenate([piece.expected[model] for piece in pieces])
                for model in pieces[0].expected
            },
            region=family_for(target).region_from(regions),
            credible=np.concatenate(credible) if credible else None,
        )

    @cached_property
    def positions(self) -> list[NDArray[np.intp]]:
        """Each business's rows."""
        counts = np.bincount(self.business, minlength=len(self.names))
        return np.split(np.argsort(self.business, kind="stable"), counts.cumsum()[:-1])

    @cached_property
    def outputs(self) -> Outputs:
        return outputs_of(self.target)

    @cached_property
    def losses(self) -> dict[str, Floats]:
        """For each model, the family's loss on each row."""
        return {name: self.outputs.family.loss_of(self.y, e) for name, e in self.expected.items()}

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        return self.region.covers(self.y)

    @cached_property
    def sizes(self) -> FloatsWithBlanks:
        return self.region.size


def left_out(models: Mapping[str, LocalModel], fits: Mapping[str, Fits]) -> HeldOut:
    """From the leave-one-out scores that each business made as it adapted, with no new fit."""
    pieces = []
    for index, (name, own) in enumerate(fits.items()):
        model = models[name]
        forecast = model.from_scores(own.rows, own.used.unseen)
        expected = {
            NETWORK: forecast.expected,
            ALONE: model.from_scores(own.rows, own.alone.unseen).expected,
        }
        if model.standing.is_better_alone:  # that choice was made on these very rows
            expected[NETWORK] = model.from_scores(own.rows, own.together.unseen).expected
        pieces.append(Piece(index, 0, own.rows.y, expected, forecast))
    return HeldOut.of(model.layout.target, model.alpha, list(fits), pieces)

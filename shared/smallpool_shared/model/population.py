"""What the network believes about a typical business, and how far businesses differ."""

from typing import Self

from pydantic import model_validator

from smallpool_shared.arrays import Floats
from smallpool_shared.model.encoder import MAX_FEATURES
from smallpool_shared.wire.records import Record


class Population(Record):
    """
    For each of K blocks, mu ~ N(mean, precision^-1), and a business has beta ~ N(mu, diag(spread)).

    mean (K, p), precision (K, p, p), spread (p,). `source` names the query whose total this came
    from, and `weights` mixes that query's nodes: with these a member takes its own answer out.
    """

    mean: Floats
    precision: Floats
    spread: Floats
    source: str = ""
    weights: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        width = self.spread.size
        if (
            not 0 < width <= MAX_FEATURES
            or self.spread.shape != (width,)
            or self.mean.shape[1:] != (width,)
            or self.precision.shape != (*self.mean.shape, width)
            or self.spread.min() < 0
        ):
            raise ValueError("the population's arrays do not fit together")
        return self

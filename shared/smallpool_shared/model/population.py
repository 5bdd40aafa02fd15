"""What the network believes about a typical business, and how far businesses differ."""

from typing import Self

from pydantic import model_validator

from smallpool_shared.arrays import Floats
from smallpool_shared.model.encoder import MAX_FEATURES
from smallpool_shared.wire.records import Record, renamed


class Population(Record):
    """
    For each of K blocks, mu ~ N(mean, precision^-1), and a business has beta ~ N(mu, diag(D)).

    mean (K, p), precision (K, p, p), and D, the `between_variance` (p,). `source` names the query
    whose total this came from, and `weights` mixes that query's nodes: with these a member takes
    its own answer out.
    """

    upgrades = (renamed(spread="between_variance"),)

    mean: Floats
    precision: Floats
    between_variance: Floats
    source: str = ""
    weights: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        width = self.between_variance.size
        if (
            not 0 < width <= MAX_FEATURES
            or self.between_variance.shape != (width,)
            or self.mean.shape[1:] != (width,)
            or self.precision.shape != (*self.mean.shape, width)
            or self.between_variance.min() < 0
        ):
            raise ValueError("the population's arrays do not fit together")
        return self

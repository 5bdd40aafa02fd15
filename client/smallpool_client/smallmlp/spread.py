"""How large a regressor's error tends to be at each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smallpool_client.smallmlp.network import Network
from smallpool_client.smallmlp.residual import Caution, fit_residual
from smallpool_shared.arrays import Floats
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.values import Observations

# A wrong spread costs some width but no coverage, so weaker evidence will do.
_CAUTION = Caution(evidence=1.0, trusted_rows=1)
_FLOOR = 0.45


@dataclass(frozen=True)
class Spread:
    """max(1 + weight * network(x, forecast), floor)^2, or 1 when the errors show no pattern."""

    network: Network | None = None
    weight: float = 0.0

    @classmethod
    def fit(cls, x: Floats, forecast: Floats, errors: Floats, seed: int) -> Self:
        """`errors` are out of fold. Their square roots are nearly normal, and so easy to fit."""
        roots = np.sqrt(np.abs(errors))
        if not roots.any():
            return cls()
        features, ones = np.column_stack([x, forecast]), np.ones((len(x), 1))
        found = fit_residual(
            features, Observations(roots / roots.mean()), ones, Normal(), seed, _CAUTION
        )
        return cls(found.network, found.weight) if found else cls()

    def at(self, x: Floats, forecast: Floats) -> Floats:
        if self.network is None:
            return np.ones(len(x))
        change = self.network.predict(np.column_stack([x, forecast])).mean(axis=0)[:, 0]
        spread: Floats = np.maximum(1 + self.weight * change, _FLOOR) ** 2
        return spread

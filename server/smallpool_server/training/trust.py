"""How far the network trusts a transfer prior."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_server.training.evidence import Evidence, MeanPrior, combine
from smallpool_shared.wire.records import Floats

_LEVELS = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)


class Hint(NamedTuple):
    """A prior's mean (p,) and variance (p,) for the features that it `covers` (p,)."""

    mean: Floats
    variance: Floats
    covers: NDArray[np.bool_]

    def blended(self, without: MeanPrior, trust: float) -> MeanPrior:
        """At trust 0 this is exactly the prior that the network would use without the hint."""
        weight = trust * self.covers
        return MeanPrior(
            weight * self.mean + (1 - weight) * without.mean,
            weight * self.variance + (1 - weight) * without.variance,
        )


def trusted_prior(
    without: MeanPrior, hint: Hint | None, evidence: Evidence
) -> tuple[MeanPrior, float]:
    """The blend at the posterior mean of the trust, whose levels are equally likely beforehand."""
    if hint is None:
        return without, 0.0
    logs = np.array([combine(hint.blended(without, t), evidence).log_evidence for t in _LEVELS])
    trust = float(np.average(_LEVELS, weights=np.exp(logs - logs.max())))
    return hint.blended(without, trust), trust

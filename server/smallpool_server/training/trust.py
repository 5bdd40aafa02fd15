"""How far the network trusts a transfer prior."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_server.training.evidence import Evidence, MeanPrior, combine
from smallpool_shared.arrays import Floats, Integers

_TRUSTS = np.linspace(0, 1, 21)
_TRUST_ODDS = np.where((_TRUSTS == 0) | (_TRUSTS == 1), 10.0, 1.0)  # useless or right, or between
_FIRMNESSES = np.linspace(0, 1, 5)


class InformativePrior(NamedTuple):
    """A prior's mean (p,) and variance (p,) for the features that it `covers` (p,)."""

    mean: Floats
    variance: Floats
    covers: NDArray[np.bool_]

    def take(self, which: Integers) -> "InformativePrior":
        return InformativePrior(self.mean[which], self.variance[which], self.covers[which])

    def padded(self, count: int) -> "InformativePrior":
        """With so many more features, which it does not cover."""
        mean, covers = np.pad(self.mean, (0, count)), np.pad(self.covers, (0, count))
        return InformativePrior(mean, np.append(self.variance, np.ones(count)), covers)

    def blended(self, without: MeanPrior, trust: float, firmness: float) -> MeanPrior:
        """
        `trust` moves the means and `firmness` the log variances, from those that the network
        would use without this prior (at 0) to its own (at 1).
        """
        return MeanPrior(
            without.mean + trust * self.covers * (self.mean - without.mean),
            without.variance * (self.variance / without.variance) ** (firmness * self.covers),
        )


def trusted_prior(
    without: MeanPrior, informative: InformativePrior | None, evidence: Evidence
) -> tuple[MeanPrior, float]:
    """The blend at the posterior means of trust and firmness, and that trust."""
    if informative is None:
        return without, 0.0
    logs = np.array([_log_evidence(without, informative, evidence, f) for f in _FIRMNESSES])
    posterior = _TRUST_ODDS * np.exp(logs - logs.max())
    posterior /= posterior.sum()
    trust, firmness = float(posterior.sum(axis=0) @ _TRUSTS), posterior.sum(axis=1) @ _FIRMNESSES
    return informative.blended(without, trust, firmness), trust


def _log_evidence(
    without: MeanPrior, informative: InformativePrior, evidence: Evidence, firmness: float
) -> Floats:
    """
    At each trust t. Moving the prior N(m, diag(v)) by t d, with u = d / v and the posterior
    N(mu, Q^-1) at t = 0, adds t u'(mu - m) - t^2 u'(d - Q^-1 u) / 2.
    """
    start = informative.blended(without, 0.0, firmness)
    fit = combine(start, evidence)
    move = informative.covers * (informative.mean - start.mean)
    pull = move / start.variance
    slope = pull @ (fit.mean[0] - start.mean)
    curvature = pull @ (move - np.linalg.solve(fit.precision[0], pull))
    logs: Floats = fit.log_evidence + _TRUSTS * slope - _TRUSTS**2 * curvature / 2
    return logs

"""The monitoring program under a yearly epsilon: one noisy sum, about the published version."""

import math

from smallpool_server.monitoring.program import Comparison, Finding
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.policy import MONITORING_SHARE, Guarantee
from smallpool_shared.privacy.spending import DAY, RunBudget
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes

CHECKS_A_YEAR, BETWEEN_CHECKS = 12, 31 * DAY
_SURELY = 5  # standard deviations of the noise, below which a count says nothing

Version = tuple[int, PooledModel]


def check_budget(guarantee: Guarantee) -> RunBudget:
    rho = MONITORING_SHARE * rho_of(guarantee.epsilon) / CHECKS_A_YEAR
    return RunBudget(guarantee=guarantee, activity="monitoring", rho=rho)


def check_with_noise(
    guarantee: Guarantee, current: Version, older: Version | None
) -> Program[list[Finding]]:
    """Counts are of customers. One with several later outcomes counts for their average."""
    if current[1].thresholds is None and not older:  # nothing to find, so nothing is spent
        return [Finding(model_version=current[0])]
    accountant = Accountant(check_budget(guarantee))
    yield from accountant.open()
    query = NoisyOutcomes(
        share=accountant.share(1.0), model=current[1], older=older[1] if older else None
    )
    total, fields = (yield from accountant.ask(query)), {}
    if unit := query.coverage_unit:
        (covered, missed), noise = total.parts["coverage"] / unit, total.noise / unit
        if (outcomes := round(covered + missed)) > max(_SURELY * math.sqrt(2) * noise, 1):
            covered = min(max(round(covered), 0), outcomes)
            fields = {"outcomes": outcomes, "covered": covered, "noise": noise}
    comparison = None
    if older:
        units = query.comparison_units
        comparison = _compared(older[0], total.parts["comparison"] / units, total.noise / units)
    return [Finding(model_version=current[0], comparison=comparison, **fields)]


def _compared(older: int, sums: Floats, noise: Floats) -> Comparison | None:
    """
    From (n, sum d, sum d^2) and each one's noise. The variance of sum d is at most sum d^2, taken
    high by its own noise, plus the noise's variance.
    """
    count, total, squares = sums
    if count < max(_SURELY * noise[0], 2):
        return None
    variance = min(max(squares, 0) + noise[2], count) + noise[1] ** 2
    return Comparison(
        older=older,
        outcomes=round(count),
        difference=total / count,
        standard_error=math.sqrt(variance) / count,
    )

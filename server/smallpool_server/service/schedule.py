"""
When a network retrains by itself (the SmallML paper's B.3). A pure function of time and history.

A yearly budget pays for three trainings. Two a year keep the model fresh, which leaves the third
for low coverage, for much growth or for the operator.
"""

from dataclasses import dataclass, field

from smallpool_server.store.config import Policy
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.spending import DAY, YEAR, RunBudget, Spending

MOST_DOUBLINGS = 5
_ROUTINE, _FOR_A_NEWCOMER, _LEAST_GAP = YEAR / 2, YEAR / 3, 30 * DAY
_MUCH_GROWTH = 0.25


@dataclass(frozen=True)
class History:
    """
    The newest model was made at `published_at` by `members` businesses, and `newcomers` others are
    now online. The last run ended at `ended_at`, after `failures` in a row.
    """

    published_at: float
    ended_at: float
    members: int
    spending: Spending = field(default_factory=Spending)
    newcomers: int = 0
    failures: int = 0
    coverage_is_low: bool = False
    has_new_rows: bool = False


def reason_to_train(
    now: float, history: History, guarantee: Guarantee | None, policy: Policy
) -> str | None:
    pause = policy.pause_hours * 3600 * 2 ** min(history.failures, MOST_DOUBLINGS)
    if history.failures and guarantee and not guarantee.is_yearly:
        # Each try would spend budget of the few customers who are new. Let them gather.
        pause = max(pause, _LEAST_GAP)
    if not policy.retrain or now < history.ended_at + pause:
        return None
    age, routine, for_a_newcomer = now - history.published_at, policy.retrain_days * DAY, 0.0
    paid = [charge.at for charge in history.spending.charges if charge.activity == "training"]
    if guarantee and guarantee.is_yearly and paid:
        possible = history.spending.affordable_at(RunBudget.for_training(guarantee), guarantee, now)
        if now < max(possible, max(paid) + _LEAST_GAP):
            return None
        routine = max(routine, _ROUTINE)
        if history.newcomers < _MUCH_GROWTH * history.members:
            for_a_newcomer = _FOR_A_NEWCOMER
    if policy.retrain_days and age > routine:
        return "it was due"
    if history.coverage_is_low:
        return "coverage was too low"
    if history.newcomers and age >= for_a_newcomer:
        return "a member joined"
    if history.has_new_rows and guarantee is None:
        return "a member has new rows"
    return None

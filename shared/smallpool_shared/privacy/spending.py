"""What runs have cost, by date. Members enforce their budgets with it, and a coordinator plans."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field

from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.policy import MONITORING_SHARE, TRAINING_SHARE, YEAR_DAYS, Guarantee
from smallpool_shared.wire.records import Record

DAY = 86400.0
YEAR = YEAR_DAYS * DAY
LEAST_RHO = 1e-8
_ROUNDING = 1 + 1e-9

Activity = Literal["training", "monitoring"]


class RunBudget(Record):
    """A run means to cost each customer at most `rho`, within `guarantee`."""

    guarantee: Guarantee
    activity: Activity
    rho: float = Field(ge=LEAST_RHO)

    @classmethod
    def for_training(cls, guarantee: Guarantee) -> Self:
        share = TRAINING_SHARE if guarantee.is_yearly else 1.0
        return cls(guarantee=guarantee, activity="training", rho=share * rho_of(guarantee.epsilon))

    def is_within(self, limit: Guarantee) -> bool:
        """Whether a business that promises `limit`, and has spent nothing, may take part."""
        if self.activity == "training":
            most = RunBudget.for_training(limit).rho
        else:
            most = MONITORING_SHARE * rho_of(limit.epsilon) if limit.is_yearly else 0.0
        return self.guarantee.implies(limit) and self.rho <= most * _ROUNDING


class Charge(Record):
    """The most that a run cost any customer. It is dated by its last answer, in Unix time."""

    run: str
    activity: Activity
    guarantee: Guarantee
    at: float
    rho: float = Field(ge=0)


class Spending(Record):
    """Charged to a business's whole table, so that nothing here depends on a row. Never pruned."""

    kind: ClassVar[str] = "privacy spending"

    charges: tuple[Charge, ...] = ()

    def plus(self, run: str, budget: RunBudget, rho: float, now: float) -> "Spending":
        charges, which = self.charges, (run, budget.activity, budget.guarantee)
        if charges and (charges[-1].run, charges[-1].activity, charges[-1].guarantee) == which:
            rho, now, charges = rho + charges[-1].rho, max(now, charges[-1].at), charges[:-1]
        new = Charge(run=run, activity=budget.activity, guarantee=budget.guarantee, at=now, rho=rho)
        return Spending(charges=(*charges, new))

    def to_date(self) -> float:
        return self.in_year(-math.inf)

    def in_year(self, now: float, activity: Activity | None = None) -> float:
        """Charges that are dated after `now` count, so setting a clock back frees nothing."""
        counted = [c for c in self.charges if c.at + YEAR > now and activity in (None, c.activity)]
        yearly = sum(charge.rho for charge in counted if charge.guarantee.is_yearly)
        # However many runs were under a lifetime epsilon, no one customer paid more than it.
        for_life = [charge for charge in counted if not charge.guarantee.is_yearly]
        most = max((rho_of(charge.guarantee.epsilon) for charge in for_life), default=0.0)
        return yearly + min(sum(charge.rho for charge in for_life), most)

    def keeps(self, limit: Guarantee, activity: Activity, now: float) -> bool:
        """Whether the last year is within `limit`. A lifetime one is kept customer by customer."""
        if not limit.is_yearly:
            return True
        whole = rho_of(limit.epsilon) * _ROUNDING
        return self.in_year(now) <= whole and (
            activity == "training" or self.in_year(now, activity) <= MONITORING_SHARE * whole
        )

    def affordable_at(self, budget: RunBudget, limit: Guarantee, now: float) -> float:
        """The first time from `now` at which the whole run fits in `limit`, or infinity."""
        expiries = sorted(charge.at + YEAR for charge in self.charges if charge.at + YEAR > now)
        for time in (now, *expiries):
            planned = Spending().plus("", budget, budget.rho, time).charges
            if Spending(charges=self.charges + planned).keeps(limit, budget.activity, time):
                return time
        return math.inf

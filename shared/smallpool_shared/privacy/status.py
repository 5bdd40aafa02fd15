"""What has been spent and when the next training is possible, for either side's `status`."""

import math
from typing import Any

from smallpool_shared.host.service import timestamp
from smallpool_shared.privacy.accounting import epsilon_of
from smallpool_shared.privacy.policy import YEAR_DAYS, Guarantee
from smallpool_shared.privacy.spending import DAY, Spending
from smallpool_shared.wire.records import Record

_NEWS_DAYS = 90


class SpendingStatus(Record):
    """Epsilons, for the customer who has paid most. `next_training` is None if it is now."""

    epsilon: float
    is_yearly: bool
    spent_in_year: float
    spent_to_date: float
    next_training: float | None

    @classmethod
    def of(
        cls, spending: Spending, guarantee: Guarantee, next_training: float, now: float
    ) -> "SpendingStatus":
        return cls(
            **guarantee.model_dump(),
            spent_in_year=epsilon_of(spending.in_year(now)),
            spent_to_date=epsilon_of(spending.to_date()),
            next_training=next_training if now < next_training < math.inf else None,
        )

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee(epsilon=self.epsilon, is_yearly=self.is_yearly)

    def describe(self) -> str:
        if not self.is_yearly:
            next_run = "Training is possible at any time, on customers who have budget left."
        elif self.next_training is None:
            next_run = "The next training is possible now."
        else:
            next_run = f"The next training is possible from {when(self.next_training)}."
        return (
            f"Privacy budget: {self.guarantee.describe()}. Spent: {self.spent_in_year:.3g} "
            f"in the last {YEAR_DAYS} days, and {self.spent_to_date:.3g} to date. {next_run}"
        )

    def for_json(self) -> dict[str, Any]:
        return self.model_dump(exclude={"next_training"}) | {
            "next_training_at": self.next_training and timestamp(self.next_training),
            "text": self.describe(),
        }


def when(time: float) -> str:
    """Rounded up to the minute, so that what is possible from then is."""
    text = timestamp(math.ceil(time / 60) * 60)
    return f"{text[:10]} {text[11:16]} UTC"


def is_news(since: float | None, now: float) -> bool:
    """Whether to go on telling of a change in privacy that nobody has acted on."""
    return since is not None and now < since + _NEWS_DAYS * DAY

"""The three privacy settings, and what each promises a customer. Importing this is quick."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from smallpool_shared.wire.records import Record

DELTA = 1e-5
LEAST_EPSILON, MOST_EPSILON = 0.01, 1000.0
YEARLY_EPSILON = 8.0
YEAR_DAYS = 365
# Shares of a year's zero-concentrated budget: for one training, and for a year of monitoring.
TRAINING_SHARE, MONITORING_SHARE = 0.3, 0.1

Epsilon = Annotated[float, Field(ge=LEAST_EPSILON, le=MOST_EPSILON)]
EpsilonChoice = float | Literal["auto"] | None


class Guarantee(Record):
    """(epsilon, DELTA) for each customer: over any YEAR_DAYS days, or over their whole life."""

    epsilon: Epsilon
    is_yearly: bool

    def implies(self, other: "Guarantee") -> bool:
        return self.epsilon <= other.epsilon and (other.is_yearly or not self.is_yearly)

    def describe(self) -> str:
        span = f"in any {YEAR_DAYS} days" if self.is_yearly else "over their whole life"
        return f"epsilon {self.epsilon:g} for each customer {span}"

    def option(self) -> str:
        return f"--{'yearly-' if self.is_yearly else ''}epsilon {self.epsilon:g}"


class Privacy(Record):
    """`epsilon` is "auto" for `yearly_epsilon` a year, a number for life, or None for no noise."""

    epsilon: EpsilonChoice = "auto"
    yearly_epsilon: float = YEARLY_EPSILON

    @field_validator("epsilon", "yearly_epsilon")
    @classmethod
    def _check_range(cls, value: EpsilonChoice) -> EpsilonChoice:
        if isinstance(value, float) and not LEAST_EPSILON <= value <= MOST_EPSILON:
            raise ValueError(
                f"must be between {LEAST_EPSILON:g} and {MOST_EPSILON:g}. A smaller one is more "
                "private, and 0 would share nothing. To train without noise, use --no-epsilon "
                "(in Python, epsilon=None)"
            )
        return value

    @property
    def guarantee(self) -> Guarantee | None:
        if self.epsilon is None:
            return None
        if self.epsilon == "auto":
            return Guarantee(epsilon=self.yearly_epsilon, is_yearly=True)
        return Guarantee(epsilon=self.epsilon, is_yearly=False)


def private_by_default(fields: dict[str, object]) -> dict[str, object]:
    """Upgrades stored choices from when no epsilon was the default, and so nobody's choice."""
    return fields | {"epsilon": fields["epsilon"] or "auto"}


def describe_training(guarantee: Guarantee | None) -> str:
    """How one model version was trained, whatever the network's settings are now."""
    if guarantee is None:
        return "Trained without noise, so its totals could show the operator single customers."
    return f"Trained with noise: {guarantee.describe()}."

"""How to read an order log."""

from pydantic import Field

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import DEFAULT_HORIZON, MAX_HORIZON
from smallpool_shared.wire.records import Record

ROLES = ("customer", "date", "amount")


class NotAnOrderLog(SmallpoolError):
    """No column was found for one of the roles."""


class OrderLog(Record):
    """
    A customer has churned if they buy nothing in the `horizon` days after the `cutoff`, an ISO date
    that defaults to `horizon` days before the log ends. Columns left empty are found by name.
    """

    horizon: int = Field(DEFAULT_HORIZON, ge=1, le=MAX_HORIZON)
    cutoff: str = Field("", pattern=r"^(\d{4}-\d\d-\d\d)?$")
    customer: str = ""
    date: str = ""
    amount: str = ""
    business: str = ""

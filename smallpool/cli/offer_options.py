"""Options for ranking by expected gain."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from smallpool_shared.errors import SmallpoolError

if TYPE_CHECKING:
    import pandas as pd

    from smallpool_client.local.gain import Offer

Value = Annotated[
    str | None,
    Option(
        metavar="NUMBER|COLUMN",
        help="What a customer is worth. Adds the columns expected_gain and gain_rank.",
    ),
]
Cost = Annotated[float | None, Option(help="What one offer costs (0).")]
Success = Annotated[float | None, Option(help="The share of offers that work, such as 0.3 (1).")]
Outcome = Annotated[
    str | None, Option(metavar="LABEL", help="With several classes, the one the offer is about.")
]


def offer_from(
    value: str | None, cost: float | None, success: float | None, outcome: str | None
) -> "Offer | None":
    from smallpool_client.local.gain import Offer

    if value is None:
        if (cost, success, outcome) != (None, None, None):
            raise SmallpoolError("To rank by expected gain, give a customer's --value too.")
        return None
    worth: float | str = value
    with suppress(ValueError):
        worth = float(value)
    return Offer(worth, cost or 0.0, 1.0 if success is None else success, outcome)


def with_gains(
    offer: "Offer | None", predictions: "pd.DataFrame", table: "pd.DataFrame"
) -> tuple["pd.DataFrame", list[str]]:
    """The predictions to write, and what to say about them."""
    from smallpool_client.local.gain import GAIN

    if offer is None:
        return predictions, []
    results = offer.added_to(predictions, table)
    return results, [offer.summary(results[GAIN].to_numpy())]

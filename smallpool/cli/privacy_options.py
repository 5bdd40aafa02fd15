"""The three privacy options, which mean the same in every command."""

import sys
from typing import Annotated, Any

import typer
from typer import Option

from smallpool_shared.errors import SmallpoolError

YearlyEpsilon = Annotated[
    float | None,
    Option(help="Differential privacy for each customer over any 365 days. The default is 8."),
]
Epsilon = Annotated[
    float | None,
    Option(help="Instead, one budget for each customer's whole life. Smaller is more private."),
]
NoEpsilon = Annotated[
    bool,
    Option("--no-epsilon", help="Add no noise. The operator could then read single customers."),
]


def privacy_choice(
    yearly_epsilon: float | None, epsilon: float | None, no_epsilon: bool
) -> dict[str, Any]:
    """The fields of `Privacy` that the options set: none, if none was given."""
    if (yearly_epsilon is not None) + (epsilon is not None) + no_epsilon > 1:
        raise SmallpoolError(
            "--yearly-epsilon, --epsilon and --no-epsilon contradict each other. Give one."
        )
    if yearly_epsilon is not None:
        return {"epsilon": "auto", "yearly_epsilon": yearly_epsilon}
    return {"epsilon": epsilon} if no_epsilon or epsilon is not None else {}


def ask_consent() -> None:
    """Before --no-epsilon takes effect at a business. With no terminal, nobody is asked."""
    from smallpool_client.business.promise import WITHOUT_NOISE

    typer.echo(WITHOUT_NOISE)
    if sys.stdin and sys.stdin.isatty() and not typer.confirm("Answer without noise?"):
        raise SmallpoolError("You did not agree, so nothing was changed.")

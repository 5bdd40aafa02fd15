"""Options for every command that reads a user's file."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from smallpool_shared.errors import SmallpoolError

if TYPE_CHECKING:
    from smallpool_client.source import Source

Encoding = Annotated[str, Option(help="The text encoding of a CSV file, such as cp1252.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="The decimal mark, where a file is ambiguous.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of a date, where it is ambiguous.")
]
Query = Annotated[
    str | None,
    Option(help="A SELECT statement. Give a URL such as sqlite:///shop.db in place of the file."),
]
Map = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="NAME=YOURS",
        help="Which of your columns is the one called NAME (for an order log: customer, date or "
        "amount). Repeat it for each column.",
    ),
]
Orders = Annotated[
    bool, Option("--orders", help="The data is an order log: customer, date and amount.")
]


def source_from(
    location: Path | str,
    *,
    query: str | None = None,
    mapping: list[str] | None = None,
    orders: bool = False,
    horizon: int,
    cutoff: datetime | None = None,
    **reading: object,
) -> "Source":
    """`reading` takes encoding, sheet, decimal and date_order."""
    from smallpool_client.orders.settings import ROLES, OrderLog
    from smallpool_client.source import Source

    names = parse_mapping(mapping)
    log = None
    if orders:
        roles = {role: names.pop(role, "") for role in (*ROLES, "business")}
        log = OrderLog(horizon=horizon, cutoff=cutoff.date().isoformat() if cutoff else "", **roles)
    return Source.at(location, query, mapping=names, orders=log, **reading)


def parse_mapping(pairs: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        name, equals, own = pair.partition("=")
        if not equals or not name.strip():
            raise SmallpoolError(f"--map takes NAME=YOURS, such as tenure=Months, not {pair!r}.")
        mapping[name.strip()] = own.strip()
    return mapping

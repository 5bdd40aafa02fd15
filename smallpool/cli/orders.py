"""`smallpool orders`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from smallpool.cli import reading
from smallpool_shared.errors import SmallpoolError


def orders(
    log: Annotated[
        str, typer.Argument(metavar="ORDERS", help="One line per order: customer, date and amount.")
    ],
    out: Annotated[Path, typer.Option(help="The customer table to write.")],
    horizon: Annotated[
        int, typer.Option(min=1, max=3650, help="The days without an order that mean churned.")
    ] = 90,
    cutoff: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            help="The last day that the rows to learn from may see. By default, one horizon "
            "before the log ends.",
        ),
    ] = None,
    business: Annotated[
        str, typer.Option(help="The column naming the business, in a log that holds several.")
    ] = "",
    mapping: reading.Map = None,
    query: reading.Query = None,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Turn an order log into a customer table."""
    from smallpool_client.files.atomic import refuse_to_overwrite
    from smallpool_client.files.reading.origin import origin_of
    from smallpool_client.files.writer import write_table

    source = reading.source_from(
        log,
        query=query,
        mapping=[f"business={business}", *(mapping or ())],
        orders=True,
        horizon=horizon,
        cutoff=cutoff,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        date_order=date_order,
    )
    for name in source.mapping:
        raise SmallpoolError(f"Here --map names the customer, date or amount, not {name!r}.")
    refuse_to_overwrite(out, source.location)
    customers = source.load()
    write_table(customers, out)
    typer.echo("\n".join([*origin_of(customers).notes, f"Wrote {out}."]))

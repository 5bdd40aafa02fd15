"""The `smallpool client` commands that read a business's data."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from smallpool.cli import offer_options as offers
from smallpool.cli import privacy_options as privacy
from smallpool.cli import reading
from smallpool.cli.service_options import Home, given, open_business, open_home, say
from smallpool_shared.errors import SmallpoolError

if TYPE_CHECKING:
    import pandas as pd

    from smallpool_client.source import Source
    from smallpool_shared.schema.schema import Schema

_DATA_HELP = "Your customers: CSV, xlsx, Parquet, or a database URL with --query."
OwnData = Annotated[str | None, Argument(help=f"{_DATA_HELP} By default, the data in use.")]
Encoding = Annotated[str | None, Option(help="The text encoding of a CSV file, such as cp1252.")]
Orders = Annotated[
    bool | None,
    Option("--orders/--no-orders", help="It is an order log. By default, as the data in use is."),
]
Address = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Where the coordinator is, if it has moved.")
]
Trust = Annotated[
    bool | None,
    Option(
        "--trust-members/--trust-nobody",
        help="Under epsilon, add your share of the noise (at first), or all of it.",
    ),
]
MinMembers = Annotated[
    int | None, Option(max=20_000, help="Join only sums of at least so many members (3).")
]


def join(
    code: Annotated[str, Argument(help="The invite code from the network's operator.")],
    data: Annotated[str, Option(metavar="FILE", help=_DATA_HELP)],
    home: Home = None,
    mapping: reading.Map = None,
    yearly_epsilon: privacy.YearlyEpsilon = None,
    epsilon: privacy.Epsilon = None,
    no_epsilon: privacy.NoEpsilon = False,
    trusts_members: Trust = None,
    min_members: MinMembers = None,
    address: Address = None,
    query: reading.Query = None,
    orders: reading.Orders = False,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Join a network. If this fails, the code can be used again."""
    from smallpool_client.business.joining import Joining
    from smallpool_client.business.promise import promise
    from smallpool_shared.host.folders import home_folder
    from smallpool_shared.trust.invites import Invite
    from smallpool_shared.wire.address import Address

    invite, moved_to = Invite.from_code(code), Address.parse(address) if address else None
    form = given(encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order)
    joining = Joining(home_folder(home, "client"), invite, moved_to)
    source = _source(None, data, query, mapping, orders, joining.schema, form)
    table = source.load()
    chosen = given(trusts_members=trusts_members, min_members=min_members)
    chosen |= privacy.privacy_choice(yearly_epsilon, epsilon, no_epsilon)
    limits = joining.limits(**chosen)
    source = _confirm_columns(source, table, joining.schema)
    if no_epsilon:
        privacy.ask_consent()
    business = joining.complete(source, table, limits)
    version = business.home.facts.local_version
    say(
        [
            f"Joined as '{joining.name}'.",
            *_data_lines(table, joining.schema, source),
            *promise(joining.settings, limits),
            *([f"Model version {version} is ready: try `client predict`."] if version else []),
            "Next, leave `smallpool client run` running.",
        ]
    )


def use(
    data: OwnData = None,
    home: Home = None,
    mapping: reading.Map = None,
    query: reading.Query = None,
    orders: Orders = None,
    encoding: Encoding = None,
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Learn from other data, or accept a big change to yours."""
    business = open_business(home)
    form = given(encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order)
    schema = business.schema()
    source = _source(business.source(), data, query, mapping, orders, schema, form)
    table = _load(source, orders)
    source = _confirm_columns(source, table, schema)
    business.use(source, table)
    business.catch_up()
    say(_data_lines(table, schema, source))


def check(
    data: OwnData = None,
    home: Home = None,
    schema: Annotated[
        str | None, Option(metavar="FILE", help="Check against this schema, before joining.")
    ] = None,
    mapping: reading.Map = None,
    query: reading.Query = None,
    orders: Orders = None,
    encoding: Encoding = None,
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Say how data is understood and what looks wrong. Nothing is stored or sent."""
    from smallpool_client.files.checking.check import check_table
    from smallpool_client.files.checking.check_text import render_check
    from smallpool_client.files.drafting.schema_file import read_schema

    if schema:
        layout, known = read_schema(schema), None
    else:
        business = open_business(home)
        layout, known = business.schema(), business.source()
    form = given(encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order)
    source = _source(known, data, query, mapping, orders, layout, form)
    result = check_table(_load(source, orders), layout, source.mapping)
    typer.echo(render_check(result))
    if not result.ok:
        raise SmallpoolError("The data cannot be used until what is under 'To fix' is fixed.")


def predict(
    file: Annotated[str, Argument(help="The customers to score, with your usual columns.")],
    out: Annotated[Path, Option(help="The file to write: CSV, xlsx or Parquet.")],
    home: Home = None,
    value: offers.Value = None,
    cost: offers.Cost = None,
    success: offers.Success = None,
    outcome: offers.Outcome = None,
    mapping: reading.Map = None,
    query: reading.Query = None,
    orders: Orders = None,
    encoding: Encoding = None,
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Score customers with the latest model. It works offline, and without `client run`."""
    from smallpool_client.business.scoring import Scorer
    from smallpool_client.files.atomic import refuse_to_overwrite
    from smallpool_client.files.writer import write_table
    from smallpool_client.orders.customers import TARGET as ORDERS_TARGET
    from smallpool_client.source import Source

    offer, opened = offers.offer_from(value, cost, success, outcome), open_home(home)
    scorer, known = Scorer(opened), Source.from_bytes(opened.facts.source)
    schema = scorer.model()[1].layout
    target = schema.target
    form = given(encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order)
    source = _source(
        known.model_copy(update={"mapping": {}}), file, query, mapping, orders, schema, form
    )
    for kept in (source.location, known.location, opened.database.path):
        refuse_to_overwrite(out, kept)
    table = _load(source, orders)
    if source.orders:  # each customer is there twice: at the cutoff, and today
        table = table[table[ORDERS_TARGET].isna()]
    scored = scorer.score(table, source.mapping)
    results, gain_lines = offers.with_gains(offer, scored.table, table)
    write_table(results, out)
    count = f"{len(table):,} {'customers' if source.orders else 'rows'}"
    lines = [f"Scored {count} with model version {scored.version}. Wrote {out}."]
    if (event := scorer.model()[1].family.event) is not None:
        lines.append(f"`probability` is the chance that '{target.name}' is '{event}'.")
    say([*lines, *gain_lines, *(f"Note: {note}" for note in scored.notes)])


def _source(
    known: "Source | None",
    location: str | None,
    query: str | None,
    mapping: list[str] | None,
    orders: bool | None,
    schema: "Schema",
    form: dict[str, Any],
) -> "Source":
    """What the user typed. How their `known` source is read fills in the rest."""
    if known is not None and location is None:
        location, query = known.location, query or known.query
    if location is None:
        raise SmallpoolError("Name the data to check, such as customers.csv.")
    log = known.orders if known and orders is not False else None
    options = {**form, "horizon": schema.horizon}
    typed = reading.source_from(
        location, query=query, mapping=mapping, orders=bool(orders or log), **options
    )
    if known is None:
        return typed
    names = ["encoding", "decimal", "date_order"]
    names += ["sheet"] if typed.location == known.location else []
    usual = {name: getattr(known, name) for name in names if name not in form}
    usual["mapping"] = known.mapping | typed.mapping
    if log and typed.orders:
        chosen = {name: value for name, value in typed.orders if value}
        usual["orders"] = log.model_copy(update=chosen)
    return typed.model_copy(update=usual)


def _load(source: "Source", orders: bool | None) -> "pd.DataFrame":
    from smallpool_client.orders.settings import NotAnOrderLog

    try:
        return source.load()
    except NotAnOrderLog as error:
        if orders:
            raise
        raise SmallpoolError(
            "This was read as an order log, because your own data is one. If it has one row for "
            f"each customer, add --no-orders. Otherwise: {error}"
        ) from None


def _confirm_columns(source: "Source", table: "pd.DataFrame", schema: "Schema") -> "Source":
    """Likely matches are put to a person. Without one, none is assumed."""
    from smallpool_client.files.conforming.matching import suggest_columns
    from smallpool_client.files.reading.origin import quote

    mapping = dict(source.mapping)
    if sys.stdin and sys.stdin.isatty():
        for name, own in suggest_columns(table, schema, mapping).items():
            if typer.confirm(f"Is your {quote(own)} the network's {quote(name)}?"):
                mapping[name] = own
    return source.model_copy(update={"mapping": mapping})


def _data_lines(table: "pd.DataFrame", schema: "Schema", source: "Source") -> list[str]:
    import shlex

    from smallpool_client.files.checking.check import check_table

    result = check_table(table, schema, source.mapping)
    read = f"Read {result.rows:,} rows, {result.labelled:,} of them with an outcome to learn from."
    return [
        f"Read the orders of {result.customers:,} customers." if result.customers else read,
        *(f"Note: {note}" for note in (*result.notes, *(f.message for f in result.findings))),
        *(
            f"Note: If your '{own}' is '{name}', run `smallpool client use --map "
            f"{shlex.quote(f'{name}={own}')}`."
            for name, own in result.suggestions.items()
        ),
    ]

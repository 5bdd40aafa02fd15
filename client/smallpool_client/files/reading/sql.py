"""A table from a database query."""

from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from smallpool_client.files.reading.find_table import check_size, name_columns, with_types
from smallpool_client.files.reading.options import MAX_ROWS, DateOrder, Decimal
from smallpool_client.files.reading.origin import Origin
from smallpool_shared.errors import MissingExtra, SmallpoolError

_NAME = "The query's result"
_CONNECT_SECONDS = "10"


def read_query(
    url: str, query: str, *, decimal: Decimal | None = None, date_order: DateOrder | None = None
) -> pd.DataFrame:
    """Nothing is committed, and SQLite and PostgreSQL also refuse to write."""
    address = _parse(url)
    try:
        engine = sa.create_engine(address, poolclass=sa.NullPool)
    except ImportError as error:
        if address.drivername == "postgresql+psycopg":
            raise MissingExtra("Reading PostgreSQL", "postgres") from None
        raise SmallpoolError(
            f"This database needs the driver '{error.name}'. Install it."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise SmallpoolError(
            f"SQLAlchemy cannot open this '{address.drivername}' URL. Check its spelling."
        ) from None
    doing = "connect to the database"
    try:
        with engine.connect() as connection:
            doing = "run the query"
            if engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
            elif engine.name == "postgresql":
                connection.execution_options(postgresql_readonly=True)
            # Without parameters, % and : in the query stay as they were typed.
            options = {"no_parameters": True, "stream_results": True}
            result = connection.exec_driver_sql(query, execution_options=options)
            if not result.returns_rows:
                raise SmallpoolError("The query returns no table. Use a SELECT statement.")
            names = name_columns(list(result.keys()))
            rows = result.fetchmany(MAX_ROWS + 1)
    except sa.exc.SQLAlchemyError as error:
        cause = _cause(getattr(error, "orig", error), address)
        raise SmallpoolError(f"Cannot {doing}: {cause}. Check the URL and the query.") from None
    check_size(_NAME, len(rows), len(names))
    table = with_types(pd.DataFrame([tuple(row) for row in rows], columns=names, dtype=object))
    return Origin(_NAME, decimal=decimal, date_order=date_order).attach(table)


def _parse(url: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    # An unescaped @ or / leaves part of the password in the host or the database's name.
    if address is None or "@" in (address.host or "") or _swallows_password(address):
        raise SmallpoolError(
            "The database URL is not valid. Write it like postgresql://user:password@host/shop or "
            "sqlite:///shop.db, with %40 for an @ and %2F for a / in the password."
        )
    if address.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        query = {"connect_timeout": _CONNECT_SECONDS, **address.query}
        return address.set(drivername="postgresql+psycopg", query=query)
    if address.get_backend_name() == "sqlite" and not Path(address.database or "").is_file():
        raise SmallpoolError(f"There is no SQLite file {address.database}. Check the path.")
    return address


def _swallows_password(address: sa.URL) -> bool:
    after_host = f"{address.database} {' '.join(address.query)}"
    return address.get_backend_name() != "sqlite" and "@" in after_host


def _cause(error: BaseException, address: sa.URL) -> str:
    cause = str(error)
    for secret in (address.password, *address.normalized_query.get("password", ())):
        if secret:
            cause = cause.replace(secret, "***")
    return cause.strip().split("\n")[0].rstrip(".")

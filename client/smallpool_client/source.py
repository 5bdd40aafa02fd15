"""Where a business's data lives and how to read it. Importing this does not import pandas."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field

from smallpool_client.files.reading.options import DEFAULT_ENCODING, DateOrder, Decimal
from smallpool_client.orders.settings import OrderLog
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.records import Record

if TYPE_CHECKING:
    import pandas as pd

_URL = re.compile(r"[\w+]{2,}://")


class Source(Record):
    """
    A file, or a SQLAlchemy URL with a `query`. `mapping` is {the schema's name: the business's}.
    A URL may hold a password: show `describe()`, never `location`.
    """

    kind: ClassVar[str] = "data source"

    location: str = Field(repr=False)
    query: str = ""
    encoding: str = DEFAULT_ENCODING
    sheet: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    mapping: dict[str, str] = Field(default_factory=dict)
    orders: OrderLog | None = None

    @classmethod
    def at(cls, location: Path | str, query: str | None = None, **options: object) -> Self:
        """From what a user typed. Paths become absolute, as a daemon runs from another folder."""
        location = str(location)
        if bool(_URL.match(location)) != bool(query):
            raise SmallpoolError(
                "A database needs both a URL and a query, such as "
                'sqlite:///shop.db --query "SELECT * FROM customers". A file needs neither.'
            )
        if not query:
            location = str(Path(location).expanduser().absolute())
        elif relative := re.fullmatch(r"(sqlite[\w+]*:///)(.+)", location):
            location = relative[1] + str(Path(relative[2]).absolute())
        return cls.model_validate({"location": location, "query": query or "", **options})

    def describe(self) -> str:
        if not self.query:
            return self.location
        scheme, _, rest = self.location.partition("://")
        # Credentials come before the last @, or among the parameters.
        address = re.split(r"[?;]", rest.rpartition("@")[2])[0]
        is_plain = re.fullmatch(r"[\w.-]*(:\d+)?(/.*)?", address) and "?" not in rest.split("@")[0]
        return f"{scheme}://{address}" if is_plain else f"a {scheme} database"

    def fingerprint(self) -> str | None:
        """Changes when the file or these options do. None if only loading can tell."""
        if self.query:
            return None
        try:
            status = Path(self.location).stat()
        except OSError:
            return None
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return hashlib.sha256(self.to_bytes() + state.encode()).hexdigest()

    def load(self) -> "pd.DataFrame":
        """The customer table, under the business's own column names."""
        if self.query:
            from smallpool_client.files.reading.sql import read_query

            table = read_query(
                self.location, self.query, decimal=self.decimal, date_order=self.date_order
            )
        else:
            from smallpool_client.files.reading.reader import read_table

            table = read_table(
                self.location,
                encoding=self.encoding,
                sheet=self.sheet,
                decimal=self.decimal,
                date_order=self.date_order,
            )
        if self.orders is None:
            return table
        from smallpool_client.orders.customers import customer_table

        return customer_table(table, self.orders)

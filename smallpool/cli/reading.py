"""Options for every command that reads a user's file."""

from typing import Annotated, Literal

from typer import Option

Encoding = Annotated[str, Option(help="The text encoding of a CSV file, such as cp1252.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="The decimal mark, where a file is ambiguous.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of a date, where it is ambiguous.")
]

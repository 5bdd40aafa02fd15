"""The one way in which a file becomes a table."""

from pathlib import Path

import pandas as pd

from smallpool_client.files.options import DEFAULT_ENCODING, DateOrder, Decimal
from smallpool_client.files.origin import Origin
from smallpool_shared.errors import SmallpoolError


def read_table(
    path: Path | str,
    *,
    encoding: str = DEFAULT_ENCODING,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> pd.DataFrame:
    path = Path(path)
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
        elif path.suffix == ".xlsx":
            table = pd.read_excel(path, sheet_name=sheet or 0, engine="calamine")
        else:
            table = pd.read_csv(
                path, dtype=str, keep_default_na=False, na_values=[""], encoding=encoding
            )
    except (OSError, ValueError) as error:
        raise SmallpoolError(f"Cannot read {path}: {error}") from None
    return Origin(path.name, lambda i: i + 2, decimal, date_order).attach(table)

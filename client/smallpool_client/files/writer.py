"""Tables out, for a spreadsheet."""

from pathlib import Path

import pandas as pd

from smallpool_client.files.atomic import replacing


def write_table(table: pd.DataFrame, path: Path | str) -> None:
    with replacing(path) as stream:
        table.to_csv(stream, index=False)

"""CPU time to write, read and conform large synthetic tables: python -m benchmarks.files"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.reading.reader import read_table
from smallpool_client.files.writer import write_table
from smallpool_client.orders.settings import OrderLog
from smallpool_client.source import Source

ROWS = 1_000_000
T = TypeVar("T")


def timed(what: str, work: Callable[[], T], repeats: int = 1) -> T:
    start = time.process_time()
    results = [work() for _ in range(repeats)]
    print(f"{what:<45}{(time.process_time() - start) / repeats:9.4f} s")
    return results[0]


def customers(rng: np.random.Generator, rows: int, columns: int) -> pd.DataFrame:
    """An identifier and a target, and the rest half amounts and half categories."""
    table: dict[str, object] = {"customer_id": np.arange(rows), "y": rng.integers(0, 2, rows)}
    for j in range(columns // 2 - 1):
        table[f"amount_{j}"] = rng.gamma(2, 100, rows).round(2)
        table[f"plan_{j}"] = pd.Categorical.from_codes(
            rng.integers(0, 3, rows), pd.Index(["basic", "silver", "gold"])
        )
    return pd.DataFrame(table)


def main(path: Path) -> None:
    rng = np.random.default_rng(0)
    write_table(customers(rng, 200, 50), path)
    wide = read_table(path)
    agreed, one = draft_schema(wide, "y"), wide.head(1)
    timed("conform 1 row of 50 columns", lambda: to_rows(one, agreed), 200)

    large = customers(rng, ROWS, 20)
    timed("write 1,000,000 rows of 20 columns", lambda: write_table(large, path))
    table = timed("read them", lambda: read_table(path))
    schema = timed("draft their schema", lambda: draft_schema(table, "y"))
    timed("conform them", lambda: to_rows(table, schema))

    log = {
        "customer": rng.integers(0, ROWS // 5, ROWS),
        "date": pd.to_datetime(rng.integers(1_600_000_000, 1_670_000_000, ROWS), unit="s"),
        "amount": rng.normal(50, 30, ROWS).round(2),
    }
    write_table(pd.DataFrame(log), path)
    timed("read 1,000,000 orders into a customer table", Source.at(path, orders=OrderLog()).load)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "table.csv")

"""Every other command, on a small and a large synthetic input."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import run_smallpool, show, synthetic

SIMULATE = "simulate {} --target y --business business"


def orders(lines: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.integers(730, size=lines)
    amounts = rng.gamma(2, 20, lines).round(2)
    return pd.DataFrame({"customer": rng.integers(lines // 5, size=lines), "date": days}).assign(
        amount=amounts
    )


def network(classes: int = 2) -> Callable[[int], pd.DataFrame]:
    return lambda rows: synthetic(rows=rows // 15, classes=classes)


# The name, the command, its input's name and maker, and the small and large number of rows.
CASES = [
    ("`simulate`, with the report", SIMULATE, "t.csv", network(), 1500, 15_000),
    ("regression", SIMULATE, "t.csv", network(0), 1500, 15_000),
    ("10 classes", SIMULATE + " --task multiclass", "t.csv", network(10), 1500, 15_000),
    ("`--no-epsilon`", SIMULATE + " --no-epsilon", "t.csv", network(), 1500, 15_000),
    ("`--transport grpc`", SIMULATE + " --transport grpc", "t.csv", network(), 1500, 15_000),
    ("`evaluate`", "evaluate {} --target y --business business", "t.csv", network(), 1500, 15_000),
    ("`prior build`", "prior build {} --target y --out p", "t.csv", network(), 1500, 60_000),
    (
        "`schema draft`, xlsx",
        "schema draft {} --target y --out s",
        "t.xlsx",
        network(),
        1500,
        60_000,
    ),
    ("`orders`", "orders {} --out o.csv", "t.csv", orders, 10_000, 1_000_000),
]


def main() -> None:
    lines = []
    for name, command, file, make, *sizes in CASES:
        cells = []
        for rows in sizes:
            with tempfile.TemporaryDirectory() as folder:
                table, path = make(rows), Path(folder) / file
                (table.to_excel if path.suffix == ".xlsx" else table.to_csv)(path, index=False)
                cost = run_smallpool(path.parent, *command.format(file).split())
            cells += [f"{rows:,}", f"{cost.cpu:.1f}"]
        lines.append([name, *cells])
    show("Other commands", ["Command", "Rows", "CPU s", "Rows", "CPU s"], lines)

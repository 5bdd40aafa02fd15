"""A small synthetic customer table, and ways to save it."""

import pandas as pd

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.reading.reader import read_table
from smallpool_shared.schema.schema import Column, Schema, Target

SCHEMA = Schema(
    purpose="churn",
    target=Target(name="churned", task="binary", labels=("0", "1")),
    identifiers=("customer_id",),
    columns=(
        Column(name="joined", type="date", low=18000, high=22000),
        Column(name="spend", type="number", low=-100, high=5000, aliases=("total spent",)),
        Column(name="discount", type="number"),
        Column(name="plan", type="category", categories=("Café", "gold plus")),
        Column(name="member", type="boolean"),
    ),
)
CLEAN = """\
customer_id,joined,spend,discount,plan,member,churned
007,2024-01-31,1234.5,0.07,Café,yes,1
008,2024-02-01,-20.25,0.125,gold plus,no,0
009,2023-12-05,,0,Café,no,0
010,2024-03-02,2000,0.5,,yes,
"""


def save(folder, content, name="customers.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rows_of(folder, content, **options):
    return to_rows(read_table(save(folder, content), **options), SCHEMA)


def read_cells(kind, cells, **column):
    """What a Python caller's column of `cells` becomes."""
    schema = Schema(target=SCHEMA.target, columns=(Column(name="x", type=kind, **column),))
    return to_rows(pd.DataFrame({"x": cells}), schema).values[:, 0].tolist()

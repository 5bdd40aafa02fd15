"""An agreed schema, with the outcome named and spelled as one table has it."""

from collections import Counter

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.conform import read_target
from smallpool_client.files.conforming.matching import find_column, match_columns
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.origin import quote
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Schema


def with_own_target(schema: Schema, table: pd.DataFrame, target: str) -> Schema:
    cells = Cells(table, find_column(table, target, "target"))
    name = schema.target.name
    if match_columns(table, schema).get(name) != cells.name:
        name = str(cells.name)
    if name in (*(column.name for column in schema.columns), *schema.identifiers):
        raise SmallpoolError(
            f"The schema lists {quote(name)} as an input or identifier, so it cannot be the "
            f"target. Choose the column that holds {quote(schema.target.name)}, or edit the schema."
        )
    y = read_target(cells, schema)
    labels = tuple(
        _commonest(cells, np.flatnonzero(y == code)) or label
        for code, label in enumerate(schema.target.labels)
    )
    own = schema.target.model_copy(update={"name": name, "labels": labels})
    return schema.model_copy(update={"target": own})


def _commonest(cells: Cells, rows: np.ndarray) -> str:
    counts = Counter(cells.texts[code] for code in cells.codes[rows].tolist())
    # A bar separates the labels of a set.
    return max(sorted(t for t in counts if "|" not in t), key=counts.__getitem__, default="")

"""Predictions as the table that users get."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.local.actions import actions
from smallpool_client.local.model import Forecast, LocalModel
from smallpool_client.local.reasons import top_reasons
from smallpool_shared.schema.rows import Rows


def prediction_columns(
    model: LocalModel,
    rows: Rows,
    names: Mapping[str, str] | None = None,
    forecast: Forecast | None = None,
) -> dict[str, NDArray[Any]]:
    """`names` maps the schema's column names to the user's, for the reasons."""
    forecast = forecast or model.forecast(rows)
    columns = forecast.columns()
    columns["action"] = actions(model, forecast)
    reasons = top_reasons(model, rows.values, forecast.expected, names or {})
    columns["reasons"] = np.array(reasons, dtype=object)
    return columns


def beside_inputs(
    results: Mapping[str, NDArray[Any]], table: pd.DataFrame, wanted: Container[object]
) -> pd.DataFrame:
    """The `wanted` columns of the table that was scored, then the results, under its index."""
    kept = {
        f"{own} (input)" if own in results else own: table[own].array
        for own in table.columns
        if own in wanted
    }
    return pd.DataFrame({**kept, **results}, index=table.index)

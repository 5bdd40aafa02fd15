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
    forecast, target = forecast or model.forecast(rows), model.layout.target
    labels = np.array(target.labels, dtype=object)
    columns: dict[str, NDArray[Any]] = {}
    if forecast.members is None:
        columns["prediction"] = forecast.expected[:, 0]
    else:
        columns["prediction"] = labels[forecast.expected.argmax(axis=1)]
    if target.task == "binary":
        columns["probability"] = forecast.expected[:, 1]
    else:
        columns |= {f"probability_{name}": forecast.expected[:, k] for k, name in enumerate(labels)}
    if forecast.credible is not None:
        columns["credible_low"], columns["credible_high"] = forecast.credible.T
    if forecast.interval is not None:
        columns["conformal_low"], columns["conformal_high"] = forecast.interval.T
    if forecast.members is not None:
        bits = 1 << np.arange(len(labels))
        codes, where = np.unique(forecast.members @ bits, return_inverse=True)
        sets = ["|".join(labels[(code & bits) > 0]) for code in codes]
        columns["conformal_set"] = np.array(sets, dtype=object)[where]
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

"""The worker's side of the prediction endpoint."""

import math

import numpy as np
import pandas as pd

from smallpool_client.files.reading.origin import Origin
from smallpool_client.local.gain import Offer
from smallpool_client.monitoring.logbook import Logbook
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.encoder import Form
from smallpool_shared.schema.days import to_date
from smallpool_shared.schema.schema import Column


@task
def predict(desk: Desk, fields: Fields) -> Fields:
    customers, source = fields["customers"], desk.business.source()
    names = list(customers[0])
    for number, customer in enumerate(customers, 1):
        if customer.keys() != customers[0].keys():
            raise SmallpoolError(
                f"Customer {number} has other fields than the first. Give each the same fields, "
                "with null where a value is not known."
            )
    # As objects, so that a long ID stays exact beside a null.
    cells = np.array([[customer[name] for name in names] for customer in customers], dtype=object)
    table = pd.DataFrame(cells, columns=pd.Index(names, dtype=object), dtype=object)
    Origin("The request", decimal=source.decimal, date_order=source.date_order).attach(table)
    _hold_log_open(desk)
    scored = desk.scorer.score(table, desk.confirmed_names())
    results = scored.table
    if fields["offer"]:
        results = Offer(**fields["offer"]).added_to(results, table)
    keys, rows = results.columns.tolist(), results.to_numpy(object).tolist()
    return {
        "model_version": scored.version,
        "predictions": [dict(zip(keys, map(_finite, row), strict=True)) for row in rows],
        "notes": scored.notes,
    }


@task
def customer_schema(desk: Desk, fields: Fields) -> Fields:
    """One customer, as JSON Schema. The example is made up from the network's averages."""
    model = desk.model() if desk.has_model() else None
    schema = model.layout if model else desk.business.schema()
    identifiers = {
        name: {"type": ["string", "integer", "null"], "description": "Copied to the prediction."}
        for name in schema.identifiers
    }
    example: Fields = dict.fromkeys(schema.identifiers, "example-1")
    features = model.predictor.encoder.features() if model else ()
    means = {feature.column: feature.centre for feature in features if feature.form is Form.LINEAR}
    if model and schema.exposure_column is not None:
        means[schema.exposure_column] = model.family.scale.exposure
    example |= {c.name: _example(c, means.get(k)) for k, c in enumerate(schema.columns)}
    return {
        "type": "object",
        "properties": identifiers | {column.name: _property(column) for column in schema.columns},
        "required": model.columns_held if model else (),
        "examples": [example],
    }


def _hold_log_open(desk: Desk) -> None:
    """SQLite tidies up when its last connection closes, which takes longer than a prediction."""
    try:
        desk.kept("logbook", None, lambda: Logbook(desk.home.folder))
    except SmallpoolError:
        return  # scoring says so in its notes


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _property(column: Column) -> Fields:
    match column.type:
        case "number":
            usual = f"Usually {column.low:g} to {column.high:g} {column.unit}".rstrip()
            return {"type": ["number", "null"], "description": f"{usual}."}
        case "boolean":
            return {"type": ["boolean", "null"], "description": "true or false."}
        case "date":
            return {"type": ["string", "null"], "format": "date", "description": "As 2025-12-31."}
        case "category":
            listed = ", ".join(column.categories)
            return {"type": ["string", "null"], "description": f"One of: {listed}."}


def _example(column: Column, mean: float | None) -> object:
    span = column.high - column.low
    # A range leaves room for extremes, so its middle is far above what is usual.
    guess = 0 if column.low < 0 < column.high else column.low + span / 50
    usual = min(max(guess if mean is None else mean, column.low), column.high)
    if column.type == "date":
        return to_date(usual).isoformat()
    if column.type == "number":
        return round(usual) if span >= 10 else float(f"{usual:.2g}")
    return column.categories[0] if column.categories else False

"""A trained network: the published model and every business's own."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ValidationInfo, model_validator

from smallpool.simulation.sampled import SampledModel
from smallpool_client.files.conforming.conform import business_names, match_columns, to_rows
from smallpool_client.local.inputs import check_columns, input_notes
from smallpool_client.local.model import LocalModel
from smallpool_client.local.table import beside_inputs, prediction_columns
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.words import category_key
from smallpool_shared.wire.records import Record
from smallpool_shared.wording import listed


class TrainedNetwork(Record):
    """
    What `SmallMLModel.save` writes. It holds no rows. `newcomer` serves a business that has none
    either. `label_values` are the labels as a Python caller typed them, such as 0 and 1.
    """

    kind: ClassVar[str] = "model"

    pooled: PooledModel
    business_column: str
    businesses: dict[str, SampledModel | LocalModel]  # in this order, or draws are not saved
    newcomer: LocalModel
    refusals: dict[str, str]
    label_values: tuple[bool | int | float | str, ...]

    def stored_fields(self) -> dict[str, Any]:
        """Every business holds the pooled model's trees, which are written once."""
        fields = super().stored_fields()
        for trees in _own_trees(fields):
            del trees["shared"]
        return fields

    @model_validator(mode="before")
    @classmethod
    def _share_trees(cls, fields: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        pooled = PooledModel.model_validate(fields["pooled"], context=info.context)
        for trees in _own_trees(fields):
            trees["shared"] = pooled.trees
        return fields | {"pooled": pooled}

    def notes(self) -> list[str]:
        """What a user should know, with businesses that share a note named together."""
        holders = defaultdict(list)
        for name, reason in self.refusals.items():
            holders[f"Used the network's model but added nothing to it: {reason}."].append(name)
        for name, model in self.businesses.items():
            for note in model.notes:
                holders[note].append(name)
        return [
            *self.pooled.warnings,
            *(f"{self._listed(names)}: {note}" for note, names in holders.items()),
        ]

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        schema = self.pooled.layout
        names, matched = business_names(table, self.business_column), match_columns(table, schema)
        rows = to_rows(table, schema)
        models = {category_key(name): model for name, model in self.businesses.items()}
        groups = positions_by_business(names) or {"": np.arange(0)}
        pieces = []
        for name, positions in groups.items():
            model, own = models.get(category_key(name), self.newcomer), rows.take(positions)
            check_columns(model, own, matched)
            pieces.append(prediction_columns(model, own, matched))
        order = np.argsort(np.concatenate(list(groups.values())))
        results: dict[str, NDArray[Any]] = {
            key: np.concatenate([piece[key] for piece in pieces])[order] for key in pieces[0]
        }
        if self.label_values:
            typed = dict(zip(schema.target.labels, self.label_values, strict=True))
            results["prediction"] = np.array([typed[label] for label in results["prediction"]])
        wanted = {names.name, *(matched.get(name) for name in schema.identifiers)}
        predictions = beside_inputs(results, table, wanted)
        notes = list(input_notes(model, table, rows, matched))
        if newcomers := [name for name in groups if name and category_key(name) not in models]:
            who = listed(newcomers, 5)
            notes.append(f"{who}: No rows to learn from, so scored with the network's model alone.")
        predictions.attrs["notes"] = tuple(notes)
        return predictions

    def _listed(self, names: list[str]) -> str:
        if len(names) == len(self.businesses):
            return "Every business"
        # A bare "3, 5:" does not read as names.
        kind = "Business " if len(names) == 1 else "Businesses "
        return (kind if names[0].isdigit() else "") + listed(names, 5)


def _own_trees(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """In a dumped network, each model's `OwnTrees`. All hold the pooled model's forest."""
    businesses = fields["businesses"]
    for model in [fields["newcomer"], *(businesses.values() if type(businesses) is dict else ())]:
        match model:
            case {"predictor": {"trees": dict(trees)}}:
                yield trees


def positions_by_business(names: pd.Series) -> dict[str, NDArray[np.intp]]:
    codes, distinct = pd.factorize(names.to_numpy(), sort=True)
    order = np.argsort(codes, kind="stable")
    return dict(zip(distinct, np.split(order, np.bincount(codes).cumsum()), strict=False))


def split_by_business(rows: Rows, names: pd.Series) -> dict[str, Rows]:
    return {name: rows.take(where) for name, where in positions_by_business(names).items()}

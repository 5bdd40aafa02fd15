"""Predicting from the stored model. It needs neither the daemon nor the network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.conforming.conform import match_columns, to_rows
from smallpool_client.files.conforming.matching import wanted_names
from smallpool_client.files.reading.origin import origin_of
from smallpool_client.home.home import Home
from smallpool_client.local.inputs import check_columns, input_notes
from smallpool_client.local.model import LocalModel
from smallpool_client.local.table import beside_inputs, prediction_columns
from smallpool_client.monitoring.hooks import log_predictions
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows


@dataclass(frozen=True)
class Scored:
    """`rows` are the inputs as they were understood, from the columns `matched`."""

    table: pd.DataFrame
    version: int
    notes: tuple[str, ...]
    rows: Rows
    matched: Mapping[str, str]


class Scorer:
    """Keeps the model in memory for as long as it is the stored one."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._loaded: tuple[bytes, int, LocalModel] | None = None

    def model(self) -> tuple[int, LocalModel]:
        """The version of the network's model, and this business's own form of it."""
        facts = self._home.facts
        if facts.ready_for != facts.model_digest:
            # Rare, and slow to import: the daemon has usually done this already.
            from smallpool_client.business.business import Business

            Business(self._home).adapt()
        if self._loaded is None or self._loaded[0] != facts.local_for:
            if (own := facts.own_model()) is None:
                raise SmallpoolError(
                    facts.model_problem
                    or "There is no model yet. Leave `smallpool client run` running, and ask the "
                    "network's operator to train."
                )
            self._loaded = (own.made_from, own.version, LocalModel.from_bytes(own.content))
        return self._loaded[1:]

    def score(
        self,
        table: pd.DataFrame,
        mapping: Mapping[str, str] = {},
        only: NDArray[np.bool_] | None = None,
    ) -> Scored:
        """
        `mapping` adds to the one that the business confirmed for its own data. Rows outside `only`
        are not scored, but still show how the table writes its numbers and dates.
        """
        facts, (version, model) = self._home.facts, self.model()
        schema, known = model.layout, wanted_names(model.layout)
        remembered = Source.from_bytes(facts.source).mapping
        # The schema may have gained a column since this model was trained.
        mapping = {**{name: own for name, own in remembered.items() if name in known}, **mapping}
        matched = match_columns(table, schema, mapping)
        rows = to_rows(table, schema, {**mapping, schema.target.name: ""})
        if only is not None:
            table, rows = table[only], rows.take(only)
        check_columns(model, rows, matched)
        forecast = model.forecast(rows)
        results = prediction_columns(model, rows, matched, forecast)
        identifiers = {matched.get(name) for name in schema.identifiers}
        notes = [*origin_of(table).scoring_notes, *input_notes(model, table, rows, matched)]
        notes += [*model.notes, *self._home.problems()]
        notes += log_predictions(self._home, version, model, table, matched, rows, forecast)
        scored = beside_inputs(results, table, identifiers)
        return Scored(scored, version, tuple(notes), rows, matched)

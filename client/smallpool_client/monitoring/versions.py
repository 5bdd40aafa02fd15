"""Recent versions of the business's model, and how each compares with the one that it replaced."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.model import LocalModel
from smallpool_client.monitoring.tables import NONE, Index
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.host.database import Database
from smallpool_shared.queries.outcomes import MAX_VERSIONS
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows

_FULL_MISS = 3  # in predictive standard deviations


class Comparison(NamedTuple):
    newer: Integers
    older: Integers
    difference: Floats


class KeptModels:
    """A version is kept as first adapted, so that it has not seen what arrived since."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def keep(self, version: int, model: LocalModel, replaced: int | None) -> None:
        # Higher numbers were rolled back, and a restored coordinator may use them again.
        self._db.run("DELETE FROM models WHERE version > ?", version)
        self._db.run(
            "INSERT OR IGNORE INTO models VALUES (?, ?, ?)", version, replaced, model.to_bytes()
        )
        self._db.run(
            "DELETE FROM models WHERE version NOT IN "
            "(SELECT version FROM models ORDER BY version DESC LIMIT ?)",
            MAX_VERSIONS,
        )

    def compare(self, versions: Integers, logged: Index, rows: Rows) -> Comparison:
        """Scores each row, as it was when predicted, with its version and with that one's last."""
        newer, older = np.full(len(rows), NONE), np.full(len(rows), NONE)
        difference = np.zeros(len(rows))
        for version in np.unique(versions).tolist():
            pair = self._db.run(
                "SELECT new.model, old.model, old.version FROM models AS new "
                "JOIN models AS old ON old.version = new.replaced WHERE new.version = ?",
                version,
            )
            if not pair:
                continue
            new, old = map(LocalModel.from_bytes, pair[0][:2])
            width = len(new.layout.columns)
            # A row from before a column was added would count against the version that uses it.
            if (which := (versions == version) & (logged.width >= width)).any():
                part = Rows(
                    values=rows.values[which, :width], y=rows.y[which], keys=rows.keys[which]
                )
                newer[which], older[which] = version, pair[0][2]
                difference[which] = loss_difference(new, old, part)
        return Comparison(newer, older, difference)


def loss_difference(new: LocalModel, old: LocalModel, rows: Rows) -> Floats:
    """
    The new model's loss less the old one's (n,), in [-1, 1]. For labels the loss is half the Brier
    score. For a number it is the squared error over (3 s)^2, s being the old model's predictive
    standard deviation, and the difference is clipped.
    """
    after, before = new.forecast(rows), old.forecast(align(rows, new.layout, old.layout))
    gap = after.predictive.squared_error(rows.y) - before.predictive.squared_error(rows.y)
    greatest = outputs_of(new.layout.target).full
    full = 2 * greatest**2 if greatest else before.predictive.variance * _FULL_MISS**2
    bounded: Floats = np.clip(gap / full, -1, 1)
    return bounded

"""What a business keeps in order to predict. It holds no rows, and needs only NumPy."""

from typing import ClassVar, NamedTuple

import numpy as np

from smallpool_client.local.inflation import Inflation
from smallpool_client.local.predictor import Predictor
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.region import Columns, Region
from smallpool_shared.families.values import Scores
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Fields, Record, renamed

ROWS_AT_ONCE = 2048


class Standing(Record):
    """
    Mean leave-one-out loss on the business's own rows (the family's, in the target's units)
    with the network and alone, and the standard error of their difference.
    """

    rows: int
    with_network: float
    alone: float
    standard_error: float

    @property
    def is_better_alone(self) -> bool:
        return self.with_network - self.alone > 2 * self.standard_error > 0


class Forecast(NamedTuple):
    predictive: Predictive
    region: Region
    credible: Floats | None  # (n, 2), as in `Predictive.credible`

    @property
    def scores(self) -> Scores:
        return self.predictive.scores

    @property
    def expected(self) -> Floats:
        return self.predictive.mean

    def columns(self) -> Columns:
        bounds = () if self.credible is None else self.credible.T
        credible = dict(zip(("credible_low", "credible_high"), bounds, strict=False))
        return self.predictive.columns() | credible | self.region.columns()


def _name_the_dispersion(fields: Fields) -> Fields:
    """Format 1 called the dispersion `noise`, and the inflation `dispersion`."""
    fields = renamed(noise="dispersion", dispersion="inflation")(fields)
    return fields | {"inflation": {"level": fields["inflation"]}}


class LocalModel(Record):
    kind: ClassVar[str] = "local model"
    upgrades = (_name_the_dispersion,)

    layout: Schema
    predictor: Predictor
    alpha: float
    thresholds: FloatsWithBlanks
    dispersion: float
    inflation: Inflation
    label_shares: tuple[float, ...]
    columns_held: tuple[str, ...]  # the schema's columns in which the business had any value
    standing: Standing
    notes: tuple[str, ...]

    @property
    def family(self) -> Family:
        return self.predictor.encoder.family(self.layout.target)

    def forecast(self, rows: Rows) -> Forecast:
        starts = range(0, max(len(rows), 1), ROWS_AT_ONCE)
        chunks, trees = [rows.values[k : k + ROWS_AT_ONCE] for k in starts], self.predictor.trees
        doubt = np.concatenate([trees.variance(chunk) for chunk in chunks]) if trees else 0.0
        pieces = map(self.predictor.scores, chunks)
        scores = Scores(*map(np.concatenate, zip(*pieces, strict=True)))
        return self.from_scores(rows, scores, doubt)

    def from_scores(
        self, rows: Rows, scores: Scores, tree_variance: Floats | float = 0.0
    ) -> Forecast:
        """Trees are fitted as point scores, so their variance only widens the credible interval."""
        exposure = self.layout.exposure(rows.values)
        inflation = self.inflation.at(self.predictor.encoder, rows, scores.mean, exposure)
        predictive = self.family.predict(scores, self.dispersion, exposure, inflation)
        credible = predictive.credible(self.alpha, tree_variance)
        return Forecast(predictive, predictive.region(self.thresholds), credible)

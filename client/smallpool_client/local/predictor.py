"""A business's score for a row, and each column's part in it."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.own_trees import OwnTrees
from smallpool_client.smallmlp.network import Network
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.values import Scores
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.wire.records import Record


class Parts(NamedTuple):
    """A score is base (K,) + its columns (n, columns, K) summed + own_pattern (n, K)."""

    base: Floats
    columns: Floats
    own_pattern: Floats


class OwnPattern(Record):
    """SmallMLP's correction to the score. `typical` (K,) is its mean over the business's rows."""

    network: Network
    weight: float
    typical: Floats

    def scores(self, inputs: Floats) -> Scores:
        """The members of the ensemble disagree where it is unsure."""
        outputs = self.weight * self.network.predict(inputs)
        return Scores(outputs.mean(axis=0), outputs.var(axis=0))


def network_inputs(encoder: Encoder, x: Floats) -> Floats:
    """A network finds its own curves and interactions."""
    return x[:, ~np.isin(encoder.form, (Form.INTERCEPT, Form.RAMP, Form.PRODUCT))]


class Predictor(Record):
    """
    `typical` (p,) holds the features of the business's average customer, and `typical_base`
    (columns,) that customer's parts in the score of a transfer prior's base model.
    """

    encoder: Encoder
    coefficients: Coefficients
    typical: Floats
    typical_base: Floats | None = None
    trees: OwnTrees | None = None
    own_pattern: OwnPattern | None = None

    def scores(self, values: FloatsWithBlanks) -> Scores:
        x = self.encoder.encode(values)
        mean, variance = self.coefficients.scores(x)
        if self.trees:
            mean = self.trees.scores(values, mean)
        if self.own_pattern:
            own = self.own_pattern.scores(network_inputs(self.encoder, x))
            mean, variance = mean + own.mean, variance + own.variance
        return Scores(mean, variance)

    def parts(self, values: FloatsWithBlanks) -> Parts:
        x, mean = self.encoder.encode(values), self.coefficients.mean
        # As Shapley values do, a product is shared evenly between its two columns.
        belongs = np.equal.outer(self.encoder.columns_read(), range(values.shape[1])).mean(axis=1)
        centred = x - self.typical
        columns = np.stack([centred @ (block[:, None] * belongs) for block in mean], axis=2)
        if self.encoder.base:
            moves = self.encoder.base.score_parts(values)
            moves -= 0 if self.typical_base is None else self.typical_base
            columns += moves[:, :, None] * mean[:, self.encoder.form == Form.SCORE].T
        base, own = mean @ self.typical, np.zeros((len(x), len(mean)))
        if self.trees:
            base, columns = self.trees.parts(values, base, columns)
        if pattern := self.own_pattern:
            base = base + pattern.typical
            own = pattern.scores(network_inputs(self.encoder, x)).mean - pattern.typical
        return Parts(base, columns, own)

"""What a business keeps in order to predict. It holds no rows, and needs only NumPy."""

from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.predictor import Predictor
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.likelihoods.base import Likelihood, Scores
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record

ROWS_AT_ONCE = 2048
_SIDES = np.array([-1.0, 1.0])


class Standing(Record):
    """
    Mean leave-one-out loss on the business's own rows (log loss, or squared error in the target's
    units) with the network and alone, and the standard error of their difference.
    """

    rows: int
    with_network: float
    alone: float
    standard_error: float

    @property
    def is_better_alone(self) -> bool:
        return self.with_network - self.alone > 2 * self.standard_error > 0


class Forecast(NamedTuple):
    scores: Scores
    expected: Floats  # probabilities (n, classes), or the forecast (n, 1) in the target's units
    credible: Floats | None  # (n, 2); None for multiclass
    interval: FloatsWithBlanks | None  # (n, 2), for regression
    members: NDArray[np.bool_] | None  # (n, classes): the conformal set, never empty
    borderline: NDArray[np.bool_]  # (n,): the set was empty, so it holds the likeliest label


class LocalModel(Record):
    """For regression, y has the predictive variance dispersion * (score's variance + noise)."""

    kind: ClassVar[str] = "local model"

    layout: Schema
    predictor: Predictor
    alpha: float
    thresholds: FloatsWithBlanks
    noise: float
    dispersion: float
    label_shares: tuple[float, ...]
    columns_held: tuple[str, ...]  # the schema's columns in which the business had any value
    standing: Standing
    notes: tuple[str, ...]

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_for(self.layout.target)

    def forecast(self, rows: Rows) -> Forecast:
        starts = range(0, max(len(rows), 1), ROWS_AT_ONCE)
        chunks, trees = [rows.values[k : k + ROWS_AT_ONCE] for k in starts], self.predictor.trees
        doubt = np.concatenate([trees.variance(chunk) for chunk in chunks]) if trees else 0.0
        return self.from_scores(*map(self.predictor.scores, chunks), tree_variance=doubt)

    def from_scores(self, *pieces: Scores, tree_variance: Floats | float = 0.0) -> Forecast:
        """Trees are fitted as point scores, so their variance only widens the credible interval."""
        scores = Scores(*map(np.concatenate, zip(*pieces, strict=True)))
        expected = np.concatenate([self.likelihood.expected(piece) for piece in pieces])
        credible = None
        if self.likelihood.blocks == 1:
            reach = NormalDist().inv_cdf(1 - self.alpha / 2) * np.sqrt(
                scores.variance + tree_variance
            )
            credible = scores.mean + reach * _SIDES
        return self.with_margins(scores, expected, credible)

    def with_margins(self, scores: Scores, expected: Floats, credible: Floats | None) -> Forecast:
        """`credible` (n, 2) bounds the score, and a number's `expected` is still standardised."""
        if self.layout.target.labels:
            members = -np.log(np.maximum(expected, 1e-300)) <= self.thresholds
            borderline = np.asarray(~members.any(axis=1))
            members[borderline, expected[borderline].argmax(axis=1)] = True
            credible = None if credible is None else self.likelihood.inverse_link(credible)
            return Forecast(scores, expected, credible, None, members, borderline)
        reach = self.thresholds * np.sqrt(self.dispersion * (scores.variance + self.noise))
        # Sales cannot be negative, and the schema says so with a range that starts at 0 or above.
        floor = 0.0 if self.layout.target.low >= 0 else -np.inf

        def decode(standardised: Floats) -> Floats:
            return np.maximum(self.predictor.encoder.decode_target(standardised), floor)

        return Forecast(
            scores,
            decode(expected),
            None if credible is None else decode(credible),
            decode(expected + reach * _SIDES),
            None,
            np.zeros(len(expected), dtype=bool),
        )

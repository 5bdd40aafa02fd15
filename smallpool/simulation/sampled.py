"""A business's model that predicts from posterior draws, with no normal approximation."""

from dataclasses import replace

import numpy as np

from smallpool_client.local.model import Forecast, LocalModel
from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import Scores
from smallpool_shared.schema.rows import Rows

_ROWS_AT_ONCE = 128


class SampledModel(LocalModel):
    """`draws` (S, K, p) of the coefficients. The predictor holds their moments, for the reasons."""

    draws: Floats

    def forecast(self, rows: Rows) -> Forecast:
        pieces = []
        for part in in_pieces(len(rows)):
            f = score_draws(self.predictor.encoder.encode(rows.values[part]), self.draws)
            bounds = np.quantile(f[..., 0], [self.alpha / 2, 1 - self.alpha / 2], axis=1).T
            expected = outputs(self.family, f).mean(axis=1)
            pieces.append((f.mean(axis=1), f.var(axis=1), expected, bounds))
        mean, variance, expected, bounds = map(np.concatenate, zip(*pieces, strict=True))
        predictive = self.from_scores(rows, Scores(mean, variance)).predictive
        if not self.family.has_dispersion:  # a number's mean is its mean score's
            predictive = replace(predictive, mean=expected)
        credible = self.family.inverse_link(bounds) if self.family.blocks == 1 else None
        return Forecast(predictive, predictive.region(self.thresholds), credible)


def in_pieces(rows: int) -> list[slice]:
    """Every row has a score in every draw, so few rows fit in memory at once."""
    return [slice(k, k + _ROWS_AT_ONCE) for k in range(0, max(rows, 1), _ROWS_AT_ONCE)]


def score_draws(x: Floats, draws: Floats) -> Floats:
    """f (n, S, K) from features (n, p) and coefficients (S, K, p)."""
    return np.tensordot(x, draws, (1, 2))


def outputs(family: Family, f: Floats) -> Floats:
    """In each draw, the class probabilities (n, S, classes) or the mean (n, S, 1)."""
    expected = family.expected_at(f.reshape(-1, f.shape[2]))
    return expected.reshape(*f.shape[:2], expected.shape[1])

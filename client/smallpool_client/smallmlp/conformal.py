"""Thresholds that a fresh row's score stays under with probability at least 1 - alpha.

The guarantee needs calibration rows that are exchangeable with the fresh row, and a score and an
embedding that were fixed before those rows were seen.
"""

import hashlib
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri
from sklearn.utils.extmath import randomized_svd

from smallpool_client.smallmlp.network import Network
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.inference.conformal import fewest_scores, threshold

_CHUNK = 1024
_ROUNDING = 1e-12  # equal rows in different batches must still tie


class TooFewRowsWarning(UserWarning):
    """A threshold is infinite, because no finite one could keep the promised coverage."""


@dataclass(frozen=True)
class Chart:
    """The embedding's two principal components, squeezed into the unit square.

    A kernel in the whole embedding would leave every row alone in its neighbourhood.
    """

    network: Network
    centre: Floats  # (members * width,)
    axes: Floats  # (members * width, 2), scaled so that each component has unit variance
    seed: int

    @classmethod
    def fit(cls, network: Network, x: Floats, seed: int) -> Self:
        embedding = np.hstack(tuple(network.embed(x)))
        centre = embedding.mean(axis=0)
        _, sizes, axes = randomized_svd(embedding - centre, 2, n_iter=1, random_state=0)
        return cls(network, centre, axes.T * len(x) ** 0.5 / (sizes + 1e-9), seed)

    def place(self, x: Floats) -> Floats:
        """(n, p) -> (n, 2)"""
        places: Floats = ndtr((np.hstack(tuple(self.network.embed(x))) - self.centre) @ self.axes)
        return places

    def noise(self, x: Floats) -> Floats:
        """Standard normal draws (n, 2) that depend on the seed and the row, never on the batch."""
        key, x = self.seed.to_bytes(8), x + 0.0  # -0.0 is 0.0
        digests = [hashlib.blake2b(row.tobytes(), digest_size=8, key=key).digest() for row in x]
        words = np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2)
        draws: Floats = ndtri((words + 0.5) / 2**32)
        return draws[:, : self.axes.shape[1]]


@dataclass(frozen=True)
class Calibration:
    """Sorted scores of calibration rows. With a chart, nearby rows count for more."""

    scores: Floats  # (n,)
    chart: Chart | None = None
    places: Floats | None = None  # (n, 2)

    @classmethod
    def fit(cls, scores: Floats, x: Floats, chart: Chart | None = None) -> Self:
        order = scores.argsort()
        return cls(scores[order], chart, chart.place(x[order]) if chart else None)

    def thresholds(self, x: Floats, alpha: float) -> Floats:
        """For each row, the 1 - alpha weighted quantile of the scores and one more at infinity."""
        if self.chart is None:
            found: Floats = np.full(len(x), threshold(self.scores, alpha))
        else:
            chunks = np.array_split(x, len(x) // _CHUNK + 1)
            found = np.concatenate([self._local(self.chart, rows, alpha) for rows in chunks])
        return found + _ROUNDING

    def _local(self, chart: Chart, x: Floats, alpha: float) -> Floats:
        """Randomly localised conformal prediction (Hore and Barber).

        Draw an anchor a ~ N(place(x), h^2 I). Given a, the rows are weighted-exchangeable with
        weights exp(-|place - a|^2 / 2 h^2), and the new row has its own weight like any other.
        h depends only on n and alpha, so that no score can steer it.
        """
        bandwidth = 1.5 / (alpha * len(self.scores)) ** 0.5
        noise = chart.noise(x)
        anchors = chart.place(x) + bandwidth * noise
        distances = cdist(anchors, self.places, "sqeuclidean") / bandwidth**2
        squares = np.column_stack([distances, (noise**2).sum(axis=1)])
        mass = np.exp(-squares / 2).cumsum(axis=1)
        ranks = (mass < (1 - alpha) * mass[:, -1:]).sum(axis=1)
        found: Floats = np.append(self.scores, np.inf)[ranks]
        return found


def check_alpha(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise SmallpoolError(f"alpha is {alpha}. Give a value between 0 and 1: 0.1 covers 90%.")
    return alpha


def warn_of_infinite(subject: str, effect: str, alpha: float) -> None:
    warnings.warn(
        f"Too few calibration rows {subject} to promise {100 * (1 - alpha):g}% coverage, so "
        f"{effect}. It takes at least {fewest_scores(alpha)}. "
        "Calibrate on more rows, or raise alpha.",
        TooFewRowsWarning,
        stacklevel=3,
    )

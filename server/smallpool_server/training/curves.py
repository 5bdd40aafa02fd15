"""A shared curve for each number: ramps between the network's quantiles."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.queries.histograms import EDGES, Histograms
from smallpool_shared.schema.schema import Schema

_RAMPS = 8
_MOST_RAMPS = 200
_MIDDLES = np.concatenate([EDGES[:1], (EDGES[:-1] + EDGES[1:]) / 2, EDGES[-1:]])


class Distribution(NamedTuple):
    """One column over the whole network, to the width of a bin. Each array is (bins,)."""

    values: Floats
    upper_edges: Floats
    shares: Floats

    @classmethod
    def of_counts(cls, linear: Feature, counts: Floats) -> "Distribution":
        values = linear.centre + linear.scale * _MIDDLES
        edges = linear.centre + linear.scale * np.append(EDGES, EDGES[-1])
        return cls(values, edges, counts / max(counts.sum(), 1))

    @classmethod
    def of_sample(cls, sample: FloatsWithBlanks) -> "Distribution":
        values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
        return cls(values, values, counts / counts.sum())

    def ramp(self, column: int, low: float, high: float) -> Feature:
        heights = np.clip((self.values - low) / (high - low), 0, 1)
        return Feature(Form.RAMP, column, low, high, float(heights @ self.shares))

    def bins_at(self, levels: Floats) -> list[int]:
        """The distinct bins that hold these quantiles."""
        bins = np.searchsorted(self.shares.cumsum(), levels)
        return sorted(set(np.minimum(bins, len(self.shares) - 1).tolist()))


def measure_distributions(encoder: Encoder) -> Program[dict[int, Distribution]]:
    """By column, for each number and date."""
    linear = [feature for feature in encoder.features() if feature.form is Form.LINEAR]
    if not linear:
        return {}
    total = yield Histograms(encoder=encoder.with_features(linear))
    return {
        feature.column: Distribution.of_counts(feature, counts)
        for feature, counts in zip(linear, total["counts"], strict=True)
    }


def with_curves(
    schema: Schema,
    encoder: Encoder,
    distributions: dict[int, Distribution],
    most_features: int,
    follows_tails: bool,
) -> Encoder:
    """
    Dates get none: the rows to predict lie past the last bend. A number that counts time, such as a
    week, gets as many again past it. Those keep their prior, so intervals widen into the future.
    """
    numbers = {k: d for k, d in distributions.items() if schema.columns[k].type == "number"}
    room = min(_MOST_RAMPS, most_features - len(encoder))
    clocks = [k for k in numbers if schema.columns[k].counts_time]
    levels = np.linspace(0.01, 0.99, min(_RAMPS, room // max(len(numbers) + len(clocks), 1)) + 1)
    if follows_tails:
        levels = 0.005 + 0.99 * (1 - np.cos(np.linspace(0, np.pi, len(levels)))) / 2
    ramps = []
    for column, distribution in numbers.items():
        knots = distribution.values[distribution.bins_at(levels)]
        if len(knots) < 3:
            continue
        if column in clocks:
            knots = np.append(knots, 2 * knots[-1] - knots[-2::-1])
        ramps += [distribution.ramp(column, low, high) for low, high in pairwise(knots)]
    return encoder.with_features([*encoder.features(), *ramps])

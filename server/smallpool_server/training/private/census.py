"""Chooses and scales the features of a private run, from the schema and noisy counts."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smallpool_server.training.features import SHORTEST_TREND, candidates
from smallpool_server.training.private.purse import Purse
from smallpool_server.training.run import Program
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.wire.records import Floats

_COUNTS_PART, _ZOOM_PART = 0.15, 0.03
_BINS = 16
_RAMPS = 4
_FINEST = 1 / 150  # of a range: the width at which bins stop narrowing towards zero
_CROWDED = 0.85
_NUMBER_STRETCH = 0.5  # so that a number weighs as much in a row's length as an even yes or no
_MOST_FEATURES = 120
_RADIUS = 0.9  # of a usual row's length
_SIGNIFICANT = 2.0


class Histogram(NamedTuple):
    """`shares` (cells,) of all rows, between `edges` (cells + 1,), and the share of blanks."""

    edges: Floats
    shares: Floats
    blank: float

    def mean_and_deviation(self) -> tuple[float, float]:
        """Values are taken as even within a cell."""
        weights = self.shares + 1e-9
        middles, widths = (self.edges[1:] + self.edges[:-1]) / 2, np.diff(self.edges)
        mean = float(np.average(middles, weights=weights))
        variance = np.average((middles - mean) ** 2 + widths**2 / 12, weights=weights)
        return mean, math.sqrt(variance)

    def ramps(self, column: int, count: int) -> list[tuple[Feature, float]]:
        """Between quantiles, each with its mean square."""
        shares = self.shares / max(self.shares.sum(), 1e-9)
        cells = np.searchsorted(shares.cumsum(), np.linspace(0.01, 0.99, count + 1))
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        knots, ramps = np.unique(middles[np.minimum(cells, len(middles) - 1)]), []
        for low, high in pairwise(knots if len(knots) > 2 else ()):
            heights = np.clip((middles - low) / (high - low), 0, 1)
            centre = heights @ shares
            variance = (1 - self.blank) * (heights - centre) ** 2 @ shares
            ramps.append((Feature(Form.RAMP, column, low, high, centre), variance))
        return ramps

    def with_detail(self, cell: int, detail: "Histogram") -> "Histogram":
        """The detail's end cells also hold all that lies outside `cell`."""
        inner = detail.shares.copy()
        inner[0] -= self.shares[:cell].sum()
        inner[-1] -= self.shares[cell + 1 :].sum()
        return Histogram(
            np.concatenate([self.edges[:cell], detail.edges, self.edges[cell + 2 :]]),
            np.concatenate([self.shares[:cell], np.maximum(inner, 0), self.shares[cell + 1 :]]),
            self.blank,
        )


class PrivateCensus(NamedTuple):
    encoder: Encoder
    variance: Floats  # (p,): each feature's mean square
    rows: float
    label_shares: Floats


def take_private_census(
    schema: Schema, purse: Purse, rows: float, curves: bool
) -> Program[PrivateCensus]:
    """`rows` is a noisy count of them."""
    columns: dict[int, Column | Target] = {
        OUTCOME: schema.target,
        **dict(enumerate(schema.columns)),
    }
    edges = {index: _edges(column) for index, column in columns.items()}
    found = yield from _count(purse, _COUNTS_PART, edges, rows)
    # A range far wider than its values leaves them all in one cell, which gets a closer look.
    crowded = {
        index: int(histogram.shares.argmax())
        for index, histogram in found.items()
        if not _codes(columns[index]) and histogram.shares.max() > _CROWDED * histogram.shares.sum()
    }
    if crowded:
        closer = {k: _number_edges(*edges[k][cell : cell + 2]) for k, cell in crowded.items()}
        for index, detail in (yield from _count(purse, _ZOOM_PART, closer, rows)).items():
            found[index] = found[index].with_detail(crowded[index], detail)
    scaled = [_scaled(schema, feature, found) for feature in candidates(schema).features()[1:]]
    for k, column in enumerate(schema.columns):
        if column.type == "number" and curves:
            scaled += found[k].ramps(k, _RAMPS)
    ranked = sorted(range(len(scaled)), key=lambda k: -scaled[k][1])[: _MOST_FEATURES - 1]
    kept = [
        (Feature(Form.INTERCEPT, -1), 1.0),
        *(scaled[k] for k in sorted(ranked) if scaled[k][1]),
    ]
    features, variance = [feature for feature, _ in kept], np.array([v for _, v in kept])
    if not schema.target.labels:
        encoder = Encoder.of(features, *found[OUTCOME].mean_and_deviation())
        return PrivateCensus(encoder, variance, rows, np.zeros(0))
    shares = found[OUTCOME].shares + 0.01
    return PrivateCensus(Encoder.of(features), variance, rows, shares / shares.sum())


def stretch_for(encoder: Encoder, variance: Floats) -> Floats:
    """Brings a usual row to about length 1, where the queries cut rows off."""
    is_share = np.isin(encoder.form, (Form.EQUALS, Form.BLANK, Form.RAMP))
    stretch = np.where(is_share, 1.0, _NUMBER_STRETCH)
    return stretch / (_RADIUS * math.sqrt(stretch**2 @ variance))


def _count(
    purse: Purse, part: float, edges: dict[int, Floats], rows: float
) -> Program[dict[int, Histogram]]:
    bins = tuple(Bins(column=index, edges=bounds[1:-1]) for index, bounds in edges.items())
    query = NoisyCounts(price=purse.price(part), bins=bins)
    total = yield from purse.ask(query)
    found = {}
    for k, (index, bounds) in enumerate(edges.items()):
        shares = _shares(total.parts[str(k)], total.noise, rows * query.unit)
        found[index] = Histogram(bounds, shares[:-1], float(shares[-1]))
    return found


def _shares(counts: Floats, noise: float, rows: float) -> Floats:
    """Cells that noise could explain are emptied, unless too few rows would be left."""
    kept = np.where(counts > _SIGNIFICANT * noise, counts, 0)
    if kept.sum() < rows / 2:
        kept = np.maximum(counts, 0) + 1e-9
    shares: Floats = kept / kept.sum()
    return shares


def _codes(column: Column | Target) -> int:
    """How many values a column has, or 0 for a number or a date."""
    if isinstance(column, Target):
        return len(column.labels)
    return 2 if column.type == "boolean" else len(column.categories)


def _edges(column: Column | Target) -> Floats:
    if codes := _codes(column):
        return np.arange(codes + 1) - 0.5
    if isinstance(column, Column) and column.type == "date":
        return np.linspace(column.low, column.high, _BINS + 1)
    return _number_edges(column.low, column.high)


def _number_edges(low: float, high: float) -> Floats:
    """Narrow near zero, where amounts and counts crowd, and even in a range far from zero."""
    unit = _FINEST * (high - low)
    steps = np.linspace(math.asinh(low / unit), math.asinh(high / unit), _BINS + 1)
    edges: Floats = unit * np.sinh(steps, dtype=np.float64)
    return edges


def _scaled(schema: Schema, feature: Feature, found: dict[int, Histogram]) -> tuple[Feature, float]:
    """The feature on the network's scale, and its mean square."""
    histogram = found[feature.column]
    known = 1 - histogram.blank
    if feature.form is Form.BLANK:
        return feature._replace(centre=histogram.blank), histogram.blank * known
    if feature.form is Form.EQUALS:
        share = histogram.shares[int(feature.a)] / max(histogram.shares.sum(), 1e-9)
        return feature._replace(centre=share), known * share * (1 - share)
    if feature.form is Form.LINEAR:
        centre, deviation = histogram.mean_and_deviation()
        scale = max(deviation, SHORTEST_TREND * (schema.columns[feature.column].type == "date"))
        return feature._replace(centre=centre, scale=scale), known * (deviation / scale) ** 2
    return feature, known / 2

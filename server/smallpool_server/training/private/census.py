"""Chooses and scales the features of a private run, from the schema and noisy counts."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_propagation

from smallpool_server.training.features import SHORTEST_TREND, candidates
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.families.numbers import BINS, histogram_moments, number_edges
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.schema.schema import Column, Schema, Target

_COUNTS_PART, _ZOOM_PART = 0.15, 0.03
_RAMPS = 4
_UNSEEN_TAIL = 0.02
_NUMBER_STRETCH = 0.5  # so that a number weighs as much in a row's length as an even yes or no
_MOST_FEATURES = 120
_RADIUS = 0.9  # of a usual row's length
_PLAUSIBLE, _LIKELY, _SURE = 1.0, 2.0, 3.5


class Histogram(NamedTuple):
    """
    `shares` (cells,) of all rows, between `edges` (cells + 1,), and the share of blanks. A cell
    `is_sure` if noise cannot explain its count.
    """

    edges: Floats
    shares: Floats
    blank: float
    is_sure: NDArray[np.bool_]

    def mean_and_deviation(self) -> tuple[float, float]:
        mean, variance = histogram_moments(self.edges, self.shares)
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

    def crowded_range(self) -> Floats | None:
        """The bounds of one or two neighbouring cells, if they hold nearly all values."""
        held = np.flatnonzero(self.is_sure)
        is_crowded = (
            len(held) and np.ptp(held) < 2 and self.shares[held].sum() > 0.9 * self.shares.sum()
        )
        return self.edges[[held[0], held[-1] + 1]] if is_crowded else None


class PrivateCensus(NamedTuple):
    encoder: Encoder
    variance: Floats  # (p,): each feature's mean square
    rows: float
    label_shares: Floats


def take_private_census(
    schema: Schema, accountant: Accountant, rows: float, curves: bool
) -> Program[PrivateCensus]:
    """`rows` is a noisy count of them."""
    columns: dict[int, Column | Target] = {
        OUTCOME: schema.target,
        **dict(enumerate(schema.columns)),
    }
    edges = {index: _edges(column) for index, column in columns.items()}
    numbers = [k for k, column in columns.items() if not _codes(column)]
    found = yield from _count(accountant, _COUNTS_PART, edges, rows, numbers)
    bounds = {k: found[k].crowded_range() for k in numbers}
    # A range far wider than its values leaves them all in a cell or two, which get a closer look.
    if closer := {k: number_edges(*ends) for k, ends in bounds.items() if ends is not None}:
        for k, detail in (yield from _count(accountant, _ZOOM_PART, closer, rows, numbers)).items():
            if detail.is_sure.sum() > 2:
                found[k] = detail._replace(blank=found[k].blank)
            else:
                # Nearly all rows hold one value, and the rest may lie anywhere in the range.
                found[k] = found[k]._replace(shares=found[k].shares + _UNSEEN_TAIL / BINS)
    scaled = [_scaled(schema, feature, found) for feature in candidates(schema).features()[1:]]
    for k, column in enumerate(schema.columns):
        if column.type == "number" and curves and k != schema.exposure_column:
            scaled += found[k].ramps(k, _RAMPS)
    ranked = sorted(range(len(scaled)), key=lambda k: -scaled[k][1])[: _MOST_FEATURES - 1]
    kept = [
        (Feature(Form.INTERCEPT, -1), 1.0),
        *(scaled[k] for k in sorted(ranked) if scaled[k][1]),
    ]
    features, variance = [feature for feature, _ in kept], np.array([v for _, v in kept])
    family, outcome, index = family_for(schema.target), found[OUTCOME], schema.exposure_column
    exposure = 1.0 if index is None else found[index].mean_and_deviation()[0]
    summary = family.summarise(outcome.edges, outcome.shares, exposure)
    encoder = Encoder.of(features, family.scale_for(summary))
    return PrivateCensus(encoder, variance, rows, np.array(summary.label_shares))


def stretch_for(encoder: Encoder, variance: Floats) -> Floats:
    """Brings a usual row to about length 1, where the queries cut rows off."""
    is_share = np.isin(encoder.form, (Form.EQUALS, Form.BLANK, Form.RAMP))
    stretch = np.where(is_share, 1.0, _NUMBER_STRETCH)
    return stretch / (_RADIUS * math.sqrt(stretch**2 @ variance))


def _count(
    accountant: Accountant, part: float, edges: dict[int, Floats], rows: float, numbers: list[int]
) -> Program[dict[int, Histogram]]:
    bins = tuple(Bins(column=index, edges=bounds[1:-1]) for index, bounds in edges.items())
    query = NoisyCounts(share=accountant.share(part), bins=bins)
    total = yield from accountant.ask(query)
    found = {}
    for k, (index, bounds) in enumerate(edges.items()):
        counts = total.parts[str(k)]
        kept = counts * _stands_out(counts / total.noise, index in numbers)
        is_clear = kept.sum() > rows * query.unit / 2
        shares = kept if is_clear else np.maximum(counts, 0) + 1e-9
        shares = shares / shares.sum()
        found[index] = Histogram(
            bounds, shares[:-1], float(shares[-1]), counts[:-1] > _SURE * total.noise
        )
    return found


def _stands_out(counts: Floats, is_number: bool) -> NDArray[np.bool_]:
    """For counts in units of the noise. One stray cell far out would set a number's scale."""
    is_likely = counts > _LIKELY
    if is_number:
        is_likely[:-1] = binary_propagation(counts[:-1] > _SURE, mask=counts[:-1] > _PLAUSIBLE)
    return is_likely


def _codes(column: Column | Target) -> int:
    """How many values a column has, or 0 for a number or a date."""
    if isinstance(column, Target):
        return len(column.labels)
    return 2 if column.type == "boolean" else len(column.categories)


def _edges(column: Column | Target) -> Floats:
    if isinstance(column, Target):
        return family_for(column).bin_edges()
    if codes := _codes(column):
        return np.arange(codes + 1, dtype=np.float64) - 0.5
    if column.type == "date":
        return np.linspace(column.low, column.high, BINS + 1).astype(np.float64)
    return number_edges(column.low, column.high)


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

"""Chooses and scales the features, from the schema and the network's totals."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smallpool_server.training.run import Program, Total
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.values import OutcomeSummary
from smallpool_shared.model.encoder import MAX_CANDIDATES, Encoder, Feature, Form
from smallpool_shared.queries.moments import Moments
from smallpool_shared.schema.schema import Column, Schema
from smallpool_shared.settings import Settings

YEAR, WEEK = 365.25, 7.0  # days
_SEASONS = (YEAR, YEAR / 2, WEEK, WEEK / 2, WEEK / 3)
SHORTEST_TREND = 90.0  # days; a few weeks of rows must not be stretched into a steep trend
_NO_VARIANCE = 1e-10


class Census(NamedTuple):
    encoder: Encoder
    members: int
    rows: int
    label_shares: tuple[float, ...]


def candidates(schema: Schema) -> Encoder:
    """Every feature that the schema allows, with its range mapped into [-1, 1]."""
    features = [Feature(Form.INTERCEPT, -1)]
    for index, column in enumerate(schema.columns):
        if index != schema.exposure_column:
            features += [*_column_features(index, column), Feature(Form.BLANK, index)]
    if len(features) > MAX_CANDIDATES:
        raise SmallpoolError(
            f"The schema has {len(features):,} columns and categories; the limit is "
            f"{MAX_CANDIDATES:,}. Remove columns with many categories."
        )
    return Encoder.of(features)


def take_census(schema: Schema, settings: Settings, most_features: int) -> Program[Census]:
    ranged, labels = candidates(schema), len(schema.target.labels)
    total = yield Moments(settings=settings, encoder=ranged, labels=labels)
    rows = round(total["outcome"][0])
    if _mean_and_variance(total["outcome"])[1] < _NO_VARIANCE:
        raise SmallpoolError(
            f"'{schema.target.name}' has one value across the network, so there is nothing to "
            "learn. Add rows with another outcome, or choose another target."
        )
    summary = _outcome_summary(schema, total)
    outcome = family_for(schema.target).scale_for(summary)
    encoder = Encoder.of(scaled_features(schema, total["features"], most_features), outcome)
    return Census(encoder, total.members, rows, summary.label_shares)


def scaled_features(
    schema: Schema, powers: Floats, most_features: int, least_variance: float = _NO_VARIANCE
) -> list[Feature]:
    """
    From the sums of powers 0, 1 and 2 of the `candidates` (3, p). Numbers are standardised, and the
    rest only centred. Features that never vary are dropped.
    """
    mean, variance = _mean_and_variance(powers)
    features = [Feature(Form.INTERCEPT, -1)]
    spans = np.zeros(len(schema.columns))  # of a column's values, if they were spread evenly
    for k, feature in enumerate(candidates(schema).features()):
        if variance[k] <= least_variance:
            continue
        scale = 1.0
        if feature.form is Form.LINEAR:
            sd = math.sqrt(variance[k]) * feature.scale
            spans[feature.column] = math.sqrt(12) * sd
            scale = max(sd, SHORTEST_TREND * (schema.columns[feature.column].type == "date"))
        if feature.form is Form.WAVE and feature.a > WEEK and spans[feature.column] < 0.75 * YEAR:
            continue  # part of a year says nothing about the rest of it
        centre = feature.centre + mean[k] * feature.scale
        features.append(feature._replace(centre=centre, scale=scale))
    return _commonest(features, most_features)


def _outcome_summary(schema: Schema, total: Total) -> OutcomeSummary:
    def moments(part: str, low: float, high: float) -> tuple[float, float]:
        (mean, variance), half = _mean_and_variance(total[part]), (high - low) / 2
        return float((low + high) / 2 + half * mean), float(half**2 * variance)

    exposure = 1.0
    if (index := schema.exposure_column) is not None:
        exposure = moments("exposure", schema.columns[index].low, schema.columns[index].high)[0]
    shares = tuple((total["labels"] / total["outcome"][0]).tolist())
    return OutcomeSummary(*moments("outcome", *family_for(schema.target).bounds), shares, exposure)


def _column_features(index: int, column: Column) -> Iterator[Feature]:
    if column.type == "boolean":
        yield Feature(Form.EQUALS, index, 1)
    elif column.type == "category":
        yield from (Feature(Form.EQUALS, index, code) for code in range(len(column.categories)))
    else:
        middle, half = (column.low + column.high) / 2, (column.high - column.low) / 2
        yield Feature(Form.LINEAR, index, centre=middle, scale=half)
    if column.type == "date":
        yield from (Feature(Form.WAVE, index, a, b) for a in _SEASONS for b in (0, math.pi / 2))


def _mean_and_variance(powers: Floats) -> tuple[Floats, Floats]:
    count = np.maximum(powers[0], 1)
    mean = powers[1] / count
    return mean, powers[2] / count - mean**2


def _commonest(features: list[Feature], most: int) -> list[Feature]:
    """Where messages would grow too large, the rarest indicators go first."""

    def rarity(k: int) -> float:
        form, share = features[k].form, features[k].centre
        return -share * (1 - share) if form in (Form.EQUALS, Form.BLANK) else -1.0

    return [features[k] for k in sorted(sorted(range(len(features)), key=rarity)[:most])]

"""What the auto model adds for a date: a finer yearly season, and a level that drifts."""

import math
from itertools import pairwise

import numpy as np

from smallpool_server.training.curves import Distribution
from smallpool_server.training.features import YEAR
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.schema.schema import Schema

_FIRST_HARMONIC = 3  # the linear model has the first two
_DRIFT_STEPS = 4


def with_calendar(
    schema: Schema,
    encoder: Encoder,
    distributions: dict[int, Distribution],
    most_features: int,
    harmonics: int,
) -> Encoder:
    features = encoder.features()
    for column, days in distributions.items():
        if schema.columns[column].type == "date":
            added = _drift(column, days)
            if any((f.form, f.column, f.a) == (Form.WAVE, column, YEAR) for f in features):
                added += _season(column, harmonics)
            if len(features) + len(added) <= most_features:
                features += added
    return encoder.with_features(features)


def _season(column: int, harmonics: int) -> list[Feature]:
    phases, orders = (0, math.pi / 2), range(_FIRST_HARMONIC, harmonics + 1)
    return [Feature(Form.WAVE, column, YEAR / k, phase) for k in orders for phase in phases]


def _drift(column: int, days: Distribution) -> list[Feature]:
    """
    A random walk in equal steps. It goes on past the last row for as long again: those steps meet
    no data and keep their prior, so that intervals widen with the distance into the future.
    """
    first, last = days.upper_edges[np.flatnonzero(days.shares)[[0, -1]]]
    if first == last:
        return []
    knots = np.linspace(first, 2 * last - first, 2 * _DRIFT_STEPS + 1)
    return [days.ramp(column, low, high) for low, high in pairwise(knots)]

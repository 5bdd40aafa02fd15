"""
A private run's census. It draws a synthetic table from the noisy marginals, so that features are
built and scaled as they are from exact totals.
"""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.curves import Distribution
from smallpool_server.training.features import WEEK, candidates, scaled_features
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.marginals import Key, Marginal, measure_marginals
from smallpool_server.training.run import Program
from smallpool_server.training.shapes import WITHOUT_TREES, with_shapes
from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.release import CellShares
from smallpool_shared.queries.noisy_counts import OUTCOME
from smallpool_shared.schema.schema import Column, Schema
from smallpool_shared.settings import Settings

_ROWS = 1024
_LEVELS = (np.arange(_ROWS) + 0.5) / _ROWS
_NO_VARIANCE = 1e-14  # these sums have no fixed-point rounding
_WINSORISED = 3.5  # standard deviations. Clipping hides far rows, so the fit says nothing of them


class PrivateCensus(NamedTuple):
    """`table` (rows, columns) is synthetic, and its columns are independent."""

    encoder: Encoder
    table: FloatsWithBlanks
    distributions: dict[int, Distribution]
    label_shares: tuple[float, ...]
    cells: CellShares


def take_private_census(
    schema: Schema,
    settings: Settings,
    accountant: Accountant,
    rows: float,
    most_features: int,
    previous: PooledModel | None,
) -> Program[PrivateCensus]:
    """`rows` is a noisy count. The `previous` outcome scale stays, for its evidence to hold."""
    outcome = previous.encoder.outcome_scale if previous else None
    release = previous.release if previous and previous.layout == schema else None
    earlier = release.cells if release else None
    marginals, cells = yield from measure_marginals(schema, accountant, rows, earlier)
    table = _synthetic_table(schema, marginals)
    family, y, index = family_for(schema.target), marginals[Key(OUTCOME)], schema.exposure_column
    exposure = 1.0 if index is None else float(marginals[Key(index)].quantiles(_LEVELS).mean())
    summary = family.summarise(y.edges, y.shares, exposure)

    x = candidates(schema).encode_with_blanks(table)
    powers = np.array([(~np.isnan(x)).sum(axis=0), np.nansum(x, axis=0), np.nansum(x * x, axis=0)])
    features = [
        _winsorised(schema, f, marginals)
        for f in scaled_features(schema, powers, most_features, _NO_VARIANCE)
    ]
    encoder = Encoder.of(features, outcome or family.scale_for(summary))
    distributions = {
        f.column: Distribution.of_sample(table[:, f.column])
        for f in features
        if f.form is Form.LINEAR
    }
    if settings.model == "auto":
        encoder = with_shapes(schema, encoder, distributions, most_features, WITHOUT_TREES)
    return PrivateCensus(encoder, table, distributions, summary.label_shares, cells)


def blocks_of(encoder: Encoder) -> Integers:
    """(p,): features that read the same columns have the same number."""
    columns = np.sort(encoder.columns_read(), axis=1)
    return np.where(encoder.form == Form.SCORE, -2, (columns + 1) @ [1 << 20, 1]).astype(np.int64)


def covariance_of(encoder: Encoder, table: FloatsWithBlanks) -> Floats:
    """E[x x'] (p, p) if columns are independent, without the table's chance correlations."""
    x, blocks = encoder.encode(table), blocks_of(encoder)
    covariance: Floats = x.T @ x / len(x) * np.equal.outer(blocks, blocks)
    return covariance


def _synthetic_table(schema: Schema, marginals: dict[Key, Marginal]) -> FloatsWithBlanks:
    random = np.random.default_rng(0)

    def drawn(marginal: Marginal) -> FloatsWithBlanks:
        known = max(round((1 - marginal.blank) * _ROWS), 1)
        values = marginal.quantiles((np.arange(known) + 0.5) / known)
        return random.permutation(np.append(values, np.full(_ROWS - known, np.nan)))

    table = np.empty((_ROWS, len(schema.columns)))
    for index, column in enumerate(schema.columns):
        values = drawn(marginals[Key(index)])
        if _is_winsorised(column):
            values = values.clip(*marginals[Key(index)].bounds())
        values = values if column.type == "number" else np.rint(values)
        if column.type == "date":
            weekdays = np.rint(drawn(marginals[Key(index, WEEK)]._replace(blank=0.0)))
            values += (weekdays - values + 3) % WEEK - 3
        table[:, index] = values
    return table


def _is_winsorised(column: Column) -> bool:
    """Not time: the rows to predict lie past the last ones."""
    return column.type == "number" and not column.counts_time


def _winsorised(schema: Schema, feature: Feature, marginals: dict[Key, Marginal]) -> Feature:
    if feature.form is not Form.LINEAR or not _is_winsorised(schema.columns[feature.column]):
        return feature
    (low, high), margin = marginals[Key(feature.column)].bounds(), _WINSORISED * feature.scale
    return feature._replace(
        a=max(low, feature.centre - margin), b=min(high, feature.centre + margin)
    )

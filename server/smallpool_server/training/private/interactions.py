"""
Interactions under noise. Trying all pairs of features would spread the clipping norm too thin. So
each of the few columns that matter most is summed up in one feature, an anchor, and one noisy
gradient tries its products with the next few columns. The best pairs join the model.
"""

from itertools import combinations, pairwise

import numpy as np

from smallpool_server.training.evidence import MeanPrior, combine
from smallpool_server.training.private.census import PrivateCensus, blocks_of, covariance_of
from smallpool_server.training.private.curvature import RADIUS
from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.gradients import Measurement, Stage
from smallpool_server.training.run import Program
from smallpool_server.training.variances import Variances
from smallpool_shared.arrays import Floats
from smallpool_shared.model.encoder import Encoder, Feature, Form, Pair
from smallpool_shared.schema.schema import Schema

MOST_PRODUCTS = 32

_ANCHORS, _PARTNERS, _CATEGORIES = 4, 8, 8
_ANCHOR_KNOTS = np.array([0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995])
_PARTNER_KNOTS = np.array([0.01, 0.15, 0.5, 0.85, 0.99])
_USUAL_SD = 0.2  # that all products together add to a score
# Each look's part of the share, and the log Bayes factor against no interactions that it must find.
_LOOKS = ((0.4, 1.5), (0.6, 3.0))
_RAREST = 0.02


def add_interactions(
    descent: Descent, schema: Schema, census: PrivateCensus, share: float
) -> Program[None]:
    encoder = descent.basis.encoder
    if not (pairs := _candidates(schema, encoder, descent.mean, census)):
        return
    tried, own = encoder.with_products(pairs), len(encoder)
    products = tried.with_features(tried.features()[own:])
    covariance = covariance_of(products, census.table)
    variances = Variances(products, {Form.PRODUCT: _USUAL_SD}, covariance.diagonal())
    mean, stages = np.pad(descent.mean, ((0, 0), (0, len(pairs)))), []
    curvature = descent.rows * descent.residuals.slope[:, None, None] * covariance
    for part, least_evidence in _LOOKS:
        root = descent.preconditioner(covariance, variances.values, share)
        descent.use(tried, np.pad(root, ((0, 0), (own, 0))))
        gradient, noise = yield from descent.gradient(share * part, len(pairs), mean)
        stages.append(
            Stage.empty(root, len(mean)).plus(mean[:, own:], gradient / RADIUS, noise / RADIUS)
        )
        evidence = Measurement.of(stages, curvature).evidence(descent.residuals.scatter)
        for _ in range(5):
            fit = combine(MeanPrior(np.zeros(len(pairs)), variances.values), evidence)
            squares = (fit.mean**2).sum(axis=0)
            variances.update(squares, (1 - fit.variance / variances.values).sum(axis=0))
        if fit.log_evidence < least_evidence:
            return
    # The gradient that chose them would flatter them, so it is not used again.
    kept = strongest(products, squares * covariance.diagonal(), MOST_PRODUCTS)
    encoder = encoder.with_products([pairs[k] for k in kept])
    descent.extend(descent.basis.extended(encoder, covariance[np.ix_(kept, kept)]))


def strongest(products: Encoder, effects: Floats, most: int) -> list[int]:
    """The features of the pairs of columns with the largest mean `effects` (p,)."""
    group = np.unique(products.columns_read(), axis=0, return_inverse=True)[1]
    strength = (np.bincount(group, effects) / np.bincount(group))[group]
    return sorted(np.argsort(-strength, kind="stable")[:most].tolist())


def _candidates(
    schema: Schema, encoder: Encoder, mean: Floats, census: PrivateCensus
) -> list[Pair]:
    """Time is left out: how an effect changed in the past says little of its future."""
    x = encoder.encode(census.table)
    is_plain = (encoder.form != Form.PRODUCT) & ~encoder.follows_time(schema)
    effects = {
        column: x[:, own] @ mean[:, own].T
        for column in np.unique(encoder.column[encoder.column >= 0]).tolist()
        if (own := is_plain & (encoder.column == column)).any()
    }
    columns = sorted(effects, key=lambda column: -effects[column].var(axis=0).sum())[:_PARTNERS]
    anchors = []
    for column in columns[:_ANCHORS]:
        if steps := _steps(encoder, census, column, are_disjoint=False):
            z = Encoder.of(steps).encode(census.table)
            explained = ((z.T @ effects[column]) ** 2).sum(axis=1) / ((z * z).sum(axis=0) + 1e-9)
            anchors.append(steps[explained.argmax()])
    partners = [step for k in columns for step in _steps(encoder, census, k, are_disjoint=True)]
    pairs = [(a, b) for a in anchors for b in partners if a.column != b.column]
    if not pairs:
        return []
    is_new = ~np.isin(blocks_of(encoder.with_products(pairs))[len(encoder) :], blocks_of(encoder))
    return [pair for pair, new in zip(pairs, is_new, strict=True) if new]


def _steps(
    encoder: Encoder, census: PrivateCensus, column: int, *, are_disjoint: bool
) -> list[Feature]:
    """A column's commonest categories, or ramps between its quantiles."""
    if (distribution := census.distributions.get(column)) is None:
        own = [f for f in encoder.features() if (f.form, f.column) == (Form.EQUALS, column)]
        common = [f for f in own if _RAREST < f.centre < 1 - _RAREST]
        return sorted(common, key=lambda feature: -feature.centre)[:_CATEGORIES]
    levels = _PARTNER_KNOTS if are_disjoint else _ANCHOR_KNOTS
    knots = np.unique(distribution.values[distribution.bins_at(levels)]).tolist()
    ends = pairwise(knots) if are_disjoint else combinations(knots, 2)
    return [distribution.ramp(column, low, high) for low, high in ends]

"""Where a private fit starts: from a new census and the last run's evidence, or from that run."""

import math
from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import Evidence
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.basis import Basis
from smallpool_server.training.private.census import (
    PrivateCensus,
    covariance_of,
    take_private_census,
)
from smallpool_server.training.private.earlier import best_pairs, projected
from smallpool_server.training.run import Program
from smallpool_server.training.transfer import Transfer, bind
from smallpool_shared.arrays import Floats
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings

_MOST_SCREENED = MAX_FEATURES - 300  # with room for the products that are tried


class Start(NamedTuple):
    basis: Basis
    mean: Floats  # (K, p)
    transfer: Transfer
    label_shares: tuple[float, ...]
    census: PrivateCensus | None


def start_afresh(
    schema: Schema,
    settings: Settings,
    prior: Prior | None,
    previous: PooledModel | None,
    accountant: Accountant,
    rows: float,
) -> Program[Start]:
    family = family_for(schema.target)
    most = round(_MOST_SCREENED / max(math.sqrt(family.blocks / 4), 1))
    census = yield from take_private_census(schema, settings, accountant, rows, most, previous)
    transfer = bind(prior, schema, census.encoder)
    encoder, table = transfer.encoder, census.table
    basis = Basis(encoder, covariance_of(encoder, table), transfer.informative, None)
    if previous and (release := previous.release):
        if settings.model == "auto" and (pairs := best_pairs(previous, release)):
            own, encoder = len(encoder), encoder.with_products(pairs)
            basis = basis.extended(encoder, covariance_of(encoder, table)[own:, own:])
        basis = basis._replace(earlier=projected(previous.encoder, release, encoder, table))
    mean = np.zeros((family.blocks, len(encoder)))
    mean[:, 0] = family.null_scores(census.label_shares)
    return Start(basis, mean, transfer, census.label_shares, census)


def carry_on(schema: Schema, prior: Prior | None, previous: PooledModel, release: Release) -> Start:
    """With the same features, for rows that are too few to measure the columns again."""
    transfer = _bound_again(prior, schema, previous.encoder)
    evidence = Evidence(release.precision, release.shift)
    basis = Basis(previous.encoder, release.covariance, transfer.informative, evidence)
    return Start(basis, previous.population.mean, transfer, previous.label_shares, None)


def _bound_again(prior: Prior | None, schema: Schema, encoder: Encoder) -> Transfer:
    """Earlier evidence is about these very features, so a prior that changes them has to wait."""
    own = [feature for feature in encoder.features() if feature.form is not Form.PRODUCT]
    plain = encoder.with_features(feature for feature in own if feature.form is not Form.SCORE)
    transfer = bind(prior, schema, plain)
    if transfer.encoder.fingerprint != encoder.with_features(own).fingerprint:
        return Transfer(encoder, None, None)
    informative = transfer.informative and transfer.informative.padded(len(encoder) - len(own))
    return Transfer(encoder, informative, transfer.use)

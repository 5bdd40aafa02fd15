"""The training program under noise: every stage, and its share of the run's budget."""

import math

import numpy as np

from smallpool_server.training.calibration import with_caution
from smallpool_server.training.evidence import Evidence
from smallpool_server.training.minimums import size_warnings
from smallpool_server.training.private import earlier
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.basis import Basis
from smallpool_server.training.private.census import (
    PrivateCensus,
    covariance_of,
    take_private_census,
)
from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.results import population_and_release
from smallpool_server.training.private.schedule import fit_coefficients
from smallpool_server.training.private.thresholds import pool_thresholds
from smallpool_server.training.run import Program
from smallpool_server.training.transfer import Transfer, bind
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import family_for
from smallpool_shared.folds import HELD_OUT_SHARE
from smallpool_shared.inference.conformal import group_count
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.release import Release
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import expect

_COUNT_SHARE, _THRESHOLDS_SHARE = 0.005, 0.05
_SURELY_ROWS = 5  # standard deviations of the count's noise
_FEW_NEW_ROWS = 0.5  # of the last model's: too few to measure the columns again
_MOST_SCREENED = MAX_FEATURES - 300  # with room for the products that are tried


def train_privately(
    schema: Schema,
    settings: Settings,
    guarantee: Guarantee,
    prior: Prior | None,
    previous: PooledModel | None,
) -> Program[PooledModel]:
    accountant = Accountant(RunBudget.for_training(guarantee))
    yield from accountant.open()
    count = yield from accountant.ask(NoisyCounts(share=accountant.share(_COUNT_SHARE)))
    counted, doubt = float(count.parts["rows"][0]), _SURELY_ROWS * count.noise
    expect(counted > -2 * doubt, "counts of rows")
    accountant.most_rows = 4 * (counted + 2 * doubt)  # with room for new rows during the run
    rows = max(counted, count.noise, 1.0)

    release, earlier_rows = earlier.usable(previous, schema, guarantee), 0
    if previous and previous.release and not guarantee.is_yearly:
        earlier_rows = previous.rows if release else 0
        if counted < (doubt / 2 if release else max(doubt, previous.rows / 2)):
            raise SmallpoolError(
                f"Too few rows have privacy budget left at epsilon {guarantee.epsilon:g} to "
                "improve on the last model, which stays in use. A row's budget is used up once it "
                "has been trained on: train again when members have new rows, or agree on a "
                "larger epsilon."
            )
    if previous and release and rows < _FEW_NEW_ROWS * earlier_rows:
        census, shares = None, previous.label_shares
        transfer = _bound_again(prior, schema, previous.encoder)
        evidence = Evidence(release.precision, release.shift)
        basis = Basis(previous.encoder, release.covariance, transfer.informative, evidence)
        start = previous.population.mean
    else:
        family = family_for(schema.target)
        most = round(_MOST_SCREENED / max(math.sqrt(family.blocks / 4), 1))
        outcome = previous.encoder.outcome_scale if previous and release else None
        census = yield from take_private_census(schema, settings, accountant, rows, most, outcome)
        transfer, shares = bind(prior, schema, census.encoder), census.label_shares
        basis = _fresh_basis(census, transfer, settings, previous, release)
        start = np.zeros((family.blocks, len(basis.encoder)))
        start[:, 0] = family.null_scores(shares)

    fitted = rows * (1 - HELD_OUT_SHARE * (settings.calibration == "split"))
    descent = Descent(
        basis.encoder.family(schema.target), settings, accountant, fitted, basis, start
    )
    pools = settings.calibration not in ("local", "split") and census is not None
    yield from fit_coefficients(descent, schema, settings, census, _THRESHOLDS_SHARE * pools)
    population, released, leverage = population_and_release(descent, schema, guarantee)
    thresholds = None
    if pools:
        sizes = rows * np.array(shares if group_count(schema.target, settings) > 1 else [1.0])
        thresholds, terms = yield from pool_thresholds(
            descent, leverage, sizes, settings.alpha, accountant.planned
        )
        released = released.model_copy(update={"thresholds": terms})
    elif previous and release and census is None and settings == previous.settings:
        thresholds = previous.thresholds
        released = released.model_copy(update={"thresholds": release.thresholds})

    transfer = transfer._replace(encoder=descent.basis.encoder)
    prior_use = transfer.report(descent.scales.trust, descent.scales.prior, population)
    total_rows = round(rows + earlier_rows)
    warnings = size_warnings(schema, accountant.members, total_rows, shares)
    if counted < 2 * doubt and not release:
        warnings.insert(
            0,
            f"At {guarantee.describe()}, the noise hides most of what this few rows could teach. "
            "Each business relies mainly on its own rows. Add businesses, or agree on a larger "
            "epsilon.",
        )
    model = PooledModel(
        layout=schema,
        settings=settings,
        encoder=descent.basis.encoder,
        population=population,
        thresholds=thresholds,
        label_shares=shares,
        members=accountant.members,
        rows=total_rows,
        rounds=accountant.rounds,
        inference_rounds=descent.steps,
        warnings=(*warnings, *(prior_use.warnings() if prior_use else ())),
        prior_use=prior_use,
        release=released,
    )
    return with_caution(model, model.members) if pools else model


def _fresh_basis(
    census: PrivateCensus,
    transfer: Transfer,
    settings: Settings,
    previous: PooledModel | None,
    release: Release | None,
) -> Basis:
    encoder, table = transfer.encoder, census.table
    basis = Basis(encoder, covariance_of(encoder, table), transfer.informative, None)
    if previous is None or release is None:
        return basis
    if settings.model == "auto" and (pairs := earlier.best_pairs(previous, release)):
        own, encoder = len(encoder), encoder.with_products(pairs)
        basis = basis.extended(encoder, covariance_of(encoder, table)[own:, own:])
    return basis._replace(earlier=earlier.projected(previous.encoder, release, encoder, table))


def _bound_again(prior: Prior | None, schema: Schema, encoder: Encoder) -> Transfer:
    """Earlier evidence is about these very features, so a prior that changes them has to wait."""
    plain = [f for f in encoder.features() if f.form not in (Form.SCORE, Form.PRODUCT)]
    transfer = bind(prior, schema, encoder.with_features(plain))
    bound = transfer.encoder
    if bound.features() != encoder.features()[: len(bound)] or not _same_base(bound, encoder):
        return Transfer(encoder, None, None)
    added = len(encoder) - len(bound)
    informative = transfer.informative and transfer.informative.padded(added)
    return Transfer(encoder, informative, transfer.use)


def _same_base(first: Encoder, second: Encoder) -> bool:
    return (first.base and first.base.to_bytes()) == (second.base and second.base.to_bytes())

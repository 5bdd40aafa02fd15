"""The training program under noise: every stage, and its share of the run's budget."""

import numpy as np

from smallpool_server.training.calibration import with_caution
from smallpool_server.training.minimums import size_warnings
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.earlier import is_usable
from smallpool_server.training.private.results import population_and_release
from smallpool_server.training.private.schedule import fit_coefficients
from smallpool_server.training.private.start import carry_on, start_afresh
from smallpool_server.training.private.thresholds import pool_thresholds
from smallpool_server.training.run import Program
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.folds import HELD_OUT_SHARE
from smallpool_shared.inference.conformal import group_count
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import expect

_COUNT_SHARE, _THRESHOLDS_SHARE = 0.005, 0.05
_SURELY_ROWS = 5  # standard deviations of the count's noise
_FEW_NEW_ROWS = 0.5  # of the last model's: too few to measure the columns again
_TOO_NOISY = (
    "At {}, the noise hides most of what this few rows could teach. Each business relies mainly on "
    "its own rows. Add businesses, or agree on a larger epsilon."
)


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

    earlier = previous if previous and is_usable(previous, schema, guarantee) else None
    earlier_rows = earlier.rows if earlier and not guarantee.is_yearly else 0
    if previous and previous.release and not guarantee.is_yearly:
        _check_new_rows(counted, doubt / 2 if earlier else max(doubt, previous.rows / 2), guarantee)
    if earlier and earlier.release and rows < _FEW_NEW_ROWS * earlier_rows:
        start = carry_on(schema, prior, earlier, earlier.release)
    else:
        start = yield from start_afresh(schema, settings, prior, earlier, accountant, rows)

    fitted = rows * (1 - HELD_OUT_SHARE * (settings.calibration == "split"))
    family, shares = start.basis.encoder.family(schema.target), start.label_shares
    descent = Descent(family, settings, accountant, fitted, start.basis, start.mean)
    pools = settings.calibration not in ("local", "split") and start.census is not None
    yield from fit_coefficients(descent, schema, settings, start.census, _THRESHOLDS_SHARE * pools)
    population, release, leverage = population_and_release(descent, schema, guarantee)
    thresholds, terms = None, None
    if pools:
        sizes = rows * np.array(shares if group_count(schema.target, settings) > 1 else [1.0])
        thresholds, terms = yield from pool_thresholds(descent, leverage, sizes, settings.alpha)
    elif earlier and earlier.release and not start.census and settings == earlier.settings:
        thresholds, terms = earlier.thresholds, earlier.release.thresholds

    transfer = start.transfer._replace(encoder=descent.basis.encoder)
    prior_use = transfer.report(descent.scales.trust, descent.scales.prior, population)
    total_rows = round(rows + earlier_rows)
    unit = "customers" if set(schema.identifiers) - set(schema.row_numbers) else "rows"
    warnings = size_warnings(schema, accountant.members, total_rows, shares, unit)
    if counted < 2 * doubt and not earlier:
        warnings.insert(0, _TOO_NOISY.format(guarantee.describe()))
    cells = start.census.cells if start.census else None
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
        release=release.model_copy(update={"thresholds": terms, "cells": cells}),
    )
    return with_caution(model, model.members) if pools else model


def _check_new_rows(counted: float, needed: float, guarantee: Guarantee) -> None:
    if counted < needed:
        raise SmallpoolError(
            f"Too few rows have privacy budget left at epsilon {guarantee.epsilon:g} to improve on "
            "the last model, which stays in use. A row's budget is used up once it has been "
            "trained on: train again when members have new rows, or agree on a larger epsilon."
        )

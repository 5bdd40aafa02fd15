"""The training program under epsilon. Calibration stays at each business."""

import numpy as np

from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.census import PrivateCensus, take_private_census
from smallpool_server.training.private.descent import Descent, Start, descend
from smallpool_server.training.run import Program
from smallpool_server.training.transfer import Transfer, bind
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.base import Family
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.population import Population
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.sums.query import expect

_COUNT_PART = 0.02
_SURELY_ROWS = 5  # standard deviations of the count's noise
_OUTGROWN = 3  # times the last model's rows: its scales are then worth measuring again
_SLOPE_DOUBT = 0.15**2
_LEVEL_VARIANCE, _SLOPE_VARIANCE = 0.3**2, 0.05**2


def train_privately(
    schema: Schema,
    settings: Settings,
    guarantee: Guarantee,
    prior: Prior | None,
    previous: PooledModel | None,
) -> Program[PooledModel]:
    accountant = Accountant(RunBudget.for_training(guarantee))
    epsilon, family = guarantee.epsilon, family_for(schema.target)
    yield from accountant.open()
    count = yield from accountant.ask(NoisyCounts(share=accountant.share(_COUNT_PART)))
    counted, doubt = float(count.parts["rows"][0]), _SURELY_ROWS * count.noise
    expect(counted > -2 * doubt, "counts of rows")
    accountant.most_rows = 4 * (counted + 2 * doubt)  # with room for new rows during the run
    rows = max(counted, count.noise, 1.0)
    # Earlier evidence adds to this run's only if it is from other customers.
    previous = None if guarantee.is_yearly else previous
    builds_on = previous if previous and previous.release and previous.layout == schema else None
    if previous and counted < (doubt if builds_on else max(doubt, previous.rows / 2)):
        raise SmallpoolError(
            f"Too few rows have privacy budget left at epsilon {epsilon:g} to improve on the last "
            "model, which stays in use. A row's budget is used up once it has been trained on: "
            "train again when members have new rows, or agree on a larger epsilon."
        )
    if builds_on and builds_on.release and rows < _OUTGROWN * builds_on.rows:
        release, shares = builds_on.release, np.array(builds_on.label_shares)
        census = PrivateCensus(builds_on.encoder, release.variance, rows, shares)
        start = Start(builds_on.population.mean, release, builds_on.rows)
        transfer = _bound_again(prior, schema, census.encoder)
    else:
        # These totals ignore which business a row is from. Businesses differ far more in a number
        # than in a rate, and curves would bend to fit their levels.
        curves = settings.model == "auto" and not family.has_dispersion
        census = yield from take_private_census(schema, accountant, rows, curves)
        transfer = bind(prior, schema, census.encoder)
        variance = np.append(census.variance, np.ones(len(transfer.encoder) - len(census.encoder)))
        census = census._replace(encoder=transfer.encoder, variance=variance)
        start = Start(_base_rates(census, family))
    descent = yield from descend(family, census, start, transfer.informative, accountant)
    population = _population(descent)
    prior_use = transfer.report(descent.trust, descent.prior, population)
    warnings = [*prior_use.warnings()] if prior_use else []
    if counted < 4 * doubt and not start.earlier:
        warnings.append(
            f"At epsilon {epsilon:g}, the noise hides most of what this few rows could teach. Each "
            "business relies mainly on its own rows. Add businesses, or agree on a larger epsilon."
        )
    return PooledModel(
        layout=schema,
        settings=settings,
        encoder=census.encoder,
        population=population,
        label_shares=tuple(census.label_shares.tolist()),
        members=accountant.members,
        rows=round(rows + start.rows),
        rounds=accountant.rounds,
        inference_rounds=descent.rounds,
        warnings=tuple(warnings),
        prior_use=prior_use,
        release=descent.release,
    )


def _bound_again(prior: Prior | None, schema: Schema, encoder: Encoder) -> Transfer:
    """Earlier evidence is about these very features, so a prior that changes them has to wait."""
    plain = encoder.with_features(f for f in encoder.features() if f.form is not Form.SCORE)
    transfer = bind(prior, schema, plain)
    is_same = transfer.encoder.fingerprint == encoder.fingerprint
    return transfer if is_same else Transfer(encoder, None, None)


def _base_rates(census: PrivateCensus, family: Family) -> Floats:
    mean = np.zeros((family.blocks, len(census.encoder)))
    mean[:, 0] = family.null_scores(census.label_shares)
    return mean


def _population(descent: Descent) -> Population:
    """
    How far businesses differ is not released, so the variance is a usual one that each business
    may widen. Doubt about the overall steepness lets it mend what the noise has shrunk.
    """
    mean = descent.fit.mean
    slopes = mean * (np.arange(mean.shape[1]) > 0)
    covariance = np.linalg.inv(descent.fit.precision)
    covariance += _SLOPE_DOUBT * np.einsum("ki,kj->kij", slopes, slopes)
    between = np.append(_LEVEL_VARIANCE, np.full(mean.shape[1] - 1, _SLOPE_VARIANCE))
    return Population(mean=mean, precision=np.linalg.inv(covariance), between_variance=between)

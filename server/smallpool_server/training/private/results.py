"""What a finished descent publishes."""

import numpy as np

from smallpool_server.training.private.curvature import RADIUS
from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.earlier import for_next_run
from smallpool_shared.arrays import Floats
from smallpool_shared.model.encoder import Form
from smallpool_shared.model.population import Population
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.schema import Schema

_STEEPNESS_SD = 0.3
_LEAST_LEVEL_VARIANCE = 0.01
# Slopes differ between businesses by this share of the variance that they have between columns,
# unless a business's own rows ask for more.
_SLOPES_SHARE = 0.02
_ANY_COLUMN = 0.3  # of that, again, is for columns that the network finds no use for
# A business's level wanders by this many residual standard deviations over the rows' span of time.
_OWN_DRIFT, _LABEL_SD = 1.0, 0.3


def population_and_release(
    descent: Descent, schema: Schema, guarantee: Guarantee
) -> tuple[Population, Release, Floats]:
    """Also the leverage (K,): how far a usual row's bounded residual moved its own score."""
    basis, residuals, mean = descent.basis, descent.residuals, descent.mean
    covariance = np.linalg.inv(descent.posterior().precision)
    measurement, root = descent.measurement(), descent.stages[-1].preconditioner
    gain = measurement.gain(residuals.scatter)
    influence = covariance @ gain @ np.linalg.inv(root) * (residuals.unit / RADIUS)
    if basis.earlier and guarantee.is_yearly:  # the same rows are in the earlier evidence
        own = np.einsum("kij,kji->", covariance, gain @ measurement.curvature)
        influence *= min(1 + np.einsum("kij,kji->", covariance, basis.earlier.precision) / own, 3)
    leverage = RADIUS * np.einsum("kij,ji->k", influence, root @ basis.covariance)
    release = Release(
        **for_next_run(descent, guarantee)._asdict(),
        influence=influence,
        preconditioner=root,
        covariance=basis.covariance,
        huber_delta=residuals.huber_delta,
    )

    # Doubt about the overall steepness lets a business mend what the noise has shrunk.
    slopes = mean * (np.arange(mean.shape[1]) > 0)
    covariance += _STEEPNESS_SD**2 * np.einsum("ki,kj->kij", slopes, slopes)
    precision = np.linalg.inv(covariance)
    population = Population(
        mean=mean,
        precision=(precision + precision.swapaxes(1, 2)) / 2,
        between_variance=_between_variance(descent, schema),
    )
    return population, release, leverage


def _between_variance(descent: Descent, schema: Schema) -> Floats:
    form, squares = descent.basis.encoder.form, descent.basis.covariance.diagonal()
    shared = descent.scales.prior.variance * ~np.isin(form, (Form.INTERCEPT, Form.PRODUCT))
    is_plain = np.isin(form, (Form.LINEAR, Form.EQUALS))
    spare = is_plain * (shared @ squares) / max(squares[is_plain].sum(), 1.0)
    between: Floats = _SLOPES_SHARE * (shared + _ANY_COLUMN * spare)
    is_drift = descent.basis.encoder.follows_time(schema) & (form == Form.RAMP)
    if is_drift.any():
        sd = descent.residuals.sd if descent.family.has_dispersion else _LABEL_SD
        between[is_drift] += (_OWN_DRIFT * sd) ** 2 / (is_drift.sum() / 2)  # half are yet to come
    between[0] = descent.level_variance + _LEAST_LEVEL_VARIANCE
    return between

"""The order of a private fit's queries, and each one's share of the run's budget."""

import math

import numpy as np

from smallpool_server.training.private.base_rates import at_base_rates
from smallpool_server.training.private.census import PrivateCensus
from smallpool_server.training.private.descent import Descent, shifted
from smallpool_server.training.private.interactions import MOST_PRODUCTS, add_interactions
from smallpool_server.training.run import Program
from smallpool_shared.model.encoder import Form
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings

_SCREENING, _COVARIANCE, _INTERACTIONS, _CENTRING = 0.06, 0.03, 0.12, 0.01
_FIRST_STAGE = 0.3  # of what the two stages have
_STEPS = 10
# Businesses differ far more in a number than in a rate, so its levels get more, and come first.
_FIRST_LEVELS = ((0.01, 0.0), (0.015, 0.1), (0.015, 0.3))  # share, and memory
_LEVELS, _SLOPE_PROBE = 0.02, 0.002

_ROWS_PER_FEATURE = 6
_FEWEST_FEATURES, _MOST_FEATURES = 100, 440 - 2 * MOST_PRODUCTS
_MOST_NUMBERS = 1_200_000  # in a model's K matrices of p by p
_ROWS_FOR_PAIRS = 600  # in standard deviations of the whole run's noise
_CENTRING_DELTA = 6.0  # Huber deltas
_SKEW = 0.3  # how far clipping may have moved the mean, in residual standard deviations


def fit_coefficients(
    descent: Descent,
    schema: Schema,
    settings: Settings,
    census: PrivateCensus | None,
    reserved: float,
) -> Program[None]:
    """Spends all but `reserved`. Without a census, the features stay as they are."""
    accountant, is_number = descent.accountant, descent.family.has_dispersion
    if is_number:
        _use_intercept(descent)
        for share, memory in _FIRST_LEVELS:
            yield from descent.move_levels(share, memory)
            yield from descent.gradient(_SLOPE_PROBE, 1, descent.mean)
    if census:
        yield from _screen(descent)
        yield from descent.measure_covariance(_COVARIANCE)

    tries_pairs = settings.model == "auto" and (
        descent.rows > _ROWS_FOR_PAIRS * accountant.noise_for(1.0)
    )
    levels = dict.fromkeys((1, _STEPS - 2) if is_number else (1,), _LEVELS)
    reserved += _LEVELS + 2 * _CENTRING * is_number
    share = accountant.planned - reserved - tries_pairs * (_INTERACTIONS + _COVARIANCE)
    yield from descent.stage(_FIRST_STAGE * share, _STEPS, levels)
    if census and tries_pairs:
        width = len(descent.basis.encoder)
        yield from add_interactions(descent, schema, census, _INTERACTIONS)
        if len(descent.basis.encoder) > width:
            descent.posterior(learns=True)
            yield from descent.measure_covariance(_COVARIANCE)
    yield from descent.stage(accountant.planned - reserved, _STEPS, {1: _LEVELS})
    if is_number:
        yield from _centre(descent)
    else:
        descent.mean = at_base_rates(descent)


def _screen(descent: Descent) -> Program[None]:
    """One gradient ranks all features. The more rows there are, the more features stay."""
    start, basis = descent.mean, descent.basis
    yield from descent.stage(_SCREENING, 1)
    most = min(_MOST_FEATURES, math.isqrt(_MOST_NUMBERS // len(start)))
    most = min(max(round(descent.rows / _ROWS_PER_FEATURE), _FEWEST_FEATURES), most)
    fit = descent.posterior(learns=True)
    # The step took columns for independent, so it overshoots where they are not.
    descent.mean = start
    if len(basis.encoder) > most:
        effects = (fit.mean**2 + descent.scales.prior.variance).sum(axis=0)
        effects *= basis.covariance.diagonal()
        # Future steps of a random walk meet no row, and are there to widen intervals.
        is_future = (basis.encoder.form == Form.RAMP) & (basis.covariance.diagonal() == 0)
        effects[np.isin(basis.encoder.form, (Form.INTERCEPT, Form.SCORE)) | is_future] = np.inf
        kept = np.sort(np.argsort(-effects, kind="stable")[:most])
        descent.select(kept)


def _centre(descent: Descent) -> Program[None]:
    """Clipping pulls a skewed outcome towards its median, so wide steps put its mean back."""
    _use_intercept(descent)
    residuals = descent.residuals
    delta, slope, doubt = residuals.huber_delta, residuals.slope, (_SKEW * residuals.sd) ** 2
    for _ in range(2):
        residuals.huber_delta = _CENTRING_DELTA * delta
        information = descent.rows * residuals.slope_at(descent.mean[:, 0])
        gradient, noise = yield from descent.gradient(_CENTRING, 1, descent.mean)
        gain = doubt / (doubt + (noise / information) ** 2)  # a Kalman filter's
        descent.mean = shifted(descent.mean, gain * gradient[:, 0] / information)
        doubt = float(doubt * (1 - gain[0]))
    residuals.huber_delta, residuals.slope = delta, slope


def _use_intercept(descent: Descent) -> None:
    encoder = descent.basis.encoder
    descent.use(encoder, np.eye(1, len(encoder)))

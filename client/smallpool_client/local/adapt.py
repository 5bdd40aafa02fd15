"""From the published model and a business's rows to the business's own model."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.fits import OwnFit, fit_alone, fit_with_network
from smallpool_client.local.inflation import Inflation, fit_inflation
from smallpool_client.local.model import LocalModel, Standing
from smallpool_client.local.own_pattern import with_own_pattern
from smallpool_client.local.predictor import Predictor
from smallpool_client.local.stacking import stacked
from smallpool_client.local.thresholds import own_thresholds
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import MissingExtra
from smallpool_shared.families.values import Calibration
from smallpool_shared.folds import held_out
from smallpool_shared.inference.factor import Factor
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows

_FEWEST_TO_COMPARE = 20


class Fits(NamedTuple):
    """Fits to `rows`: with the network, alone, and the one in use. They never leave memory."""

    rows: Rows
    together: OwnFit
    alone: OwnFit
    used: OwnFit


class Adapted(NamedTuple):
    """A business's model before it has thresholds."""

    predictor: Predictor
    dispersion: float
    inflation: Inflation
    calibration: Calibration
    standing: Standing
    columns_held: tuple[str, ...]
    notes: tuple[str, ...]
    fits: Fits


def adapt(model: PooledModel, rows: Rows, own: Factor | None) -> Adapted:
    """`own` is the business's part in the model, if it took part; it must not count twice."""
    to_fit = rows.take(~held_out(rows, model.settings))
    together, alone = fit_with_network(model, to_fit, own), fit_alone(model, to_fit)
    if model.release:
        together = stacked(model, to_fit, together, alone)
    fit, notes = together, []
    if _standing(model, to_fit, together, alone).is_better_alone:
        fit = alone
        notes.append(
            "The network's model predicts this business's rows clearly worse than a model of its "
            "own, so it uses its own. Check that its columns mean what the schema says."
        )
    if model.settings.model == "auto":
        try:
            fit = with_own_pattern(model, to_fit, fit)
        except MissingExtra as missing:
            notes.append(f"SmallMLP was skipped. {missing}")
    return assess(model, rows, Fits(to_fit, together, alone, fit), tuple(notes))


def assess(model: PooledModel, rows: Rows, fits: Fits, notes: tuple[str, ...] = ()) -> Adapted:
    """The variance and conformal scores of the fit in use."""
    family, schema, fit = model.family, model.layout, fits.used
    standing = _standing(model, fits.rows, fits.together, fits.alone)
    scored, unseen = fits.rows, fit.unseen
    exposure = schema.exposure(scored.values)
    plain = family.predict(unseen, fit.dispersion, exposure)
    factors: Floats | float
    inflation, factors = fit_inflation(model.encoder, scored, plain)
    if model.settings.calibration == "split":
        scored = rows.take(held_out(rows, model.settings))
        unseen, exposure = fit.predictor.scores(scored.values), schema.exposure(scored.values)
        factors = inflation.at(model.encoder, scored, unseen.mean, exposure)
    predictive = family.predict(unseen, fit.dispersion, exposure, factors)
    calibration = predictive.calibration(scored.y, model.settings.per_class)
    is_held = (~np.isnan(rows.values)).sum(axis=0) > 0
    held = tuple(column.name for k, column in enumerate(model.layout.columns) if is_held[k])
    return Adapted(
        fit.predictor, fit.dispersion, inflation, calibration, standing, held, notes, fits
    )


def finish(model: PooledModel, adapted: Adapted) -> LocalModel:
    thresholds, notes = own_thresholds(model, adapted.calibration)
    return LocalModel(
        layout=model.layout,
        predictor=adapted.predictor,
        alpha=model.settings.alpha,
        thresholds=thresholds,
        dispersion=adapted.dispersion,
        inflation=adapted.inflation,
        label_shares=model.label_shares,
        columns_held=adapted.columns_held,
        standing=adapted.standing,
        notes=(*adapted.notes, *notes),
    )


def _standing(model: PooledModel, rows: Rows, together: OwnFit, alone: OwnFit) -> Standing:
    family, observed = model.family, model.layout.observations(rows)
    weights = observed.weights / max(observed.weights.sum(), 1e-12)
    with_network, own = (
        family.loss_unit * family.loss(observed, fit.unseen) for fit in (together, alone)
    )
    error = 0.0
    if len(rows) >= _FEWEST_TO_COMPARE:
        gaps = with_network - own
        first, second = (family.predict(fit.unseen) for fit in (together, alone))
        variance = max(weights @ (gaps - weights @ gaps) ** 2, first.loss_gap_variance(second))
        error = np.sqrt(variance * (weights @ weights))
    return Standing(
        rows=len(rows),
        with_network=weights @ with_network,
        alone=weights @ own,
        standard_error=error,
    )

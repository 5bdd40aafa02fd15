"""From the published model and a business's rows to the business's own model."""

from typing import NamedTuple

import numpy as np

from smallpool_client.local.fits import OwnFit, fit_alone, fit_with_network
from smallpool_client.local.model import LocalModel, Standing
from smallpool_client.local.own_pattern import with_own_pattern
from smallpool_client.local.predictor import Predictor
from smallpool_client.local.thresholds import own_thresholds
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import MissingExtra
from smallpool_shared.inference.conformal import Calibration
from smallpool_shared.inference.factor import Factor
from smallpool_shared.likelihoods.base import Scores
from smallpool_shared.likelihoods.normal import noise_of
from smallpool_shared.likelihoods.registry import likelihood_for
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import held_out

_FEWEST_TO_COMPARE = 20
_DISPERSION_PRIOR_ROWS = 2


class Fits(NamedTuple):
    """Fits to `rows`: with the network, alone, and the one in use. They never leave memory."""

    rows: Rows
    together: OwnFit
    alone: OwnFit
    used: OwnFit


class Adapted(NamedTuple):
    """A business's model before it has thresholds."""

    predictor: Predictor
    noise: float
    dispersion: float
    calibration: Calibration
    standing: Standing
    columns_held: tuple[str, ...]
    notes: tuple[str, ...]
    fits: Fits


def adapt(model: PooledModel, rows: Rows, own: Factor | None) -> Adapted:
    """`own` is the business's part in the model, if it took part; it must not count twice."""
    to_fit = rows.take(~held_out(rows, model.settings))
    together, alone = fit_with_network(model, to_fit, own), fit_alone(model, to_fit)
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
    """The noise level and conformal scores of the fit in use."""
    is_held_out, fit = held_out(rows, model.settings), fits.used
    y = model.encoder.encode_target(fits.rows.y)
    standing = _standing(model, fits.rows, fits.together, fits.alone)
    noise, dispersion, unseen = noise_of(fit.sites), 1.0, fit.unseen
    dispersions: Floats | float = 1.0
    if not model.layout.target.labels:
        # A row's own residual must not set the yardstick by which it is scored.
        squares = _surprise(y, unseen, noise) ** 2
        total, count = squares.sum() + _DISPERSION_PRIOR_ROWS, len(y) + _DISPERSION_PRIOR_ROWS
        dispersion, dispersions = total / count, (total - squares) / (count - 1)
    if model.settings.calibration == "split":
        y, dispersions = model.encoder.encode_target(rows.y[is_held_out]), dispersion
        unseen = fit.predictor.scores(rows.values[is_held_out])
    calibration = _calibration(model, y, unseen, noise, dispersions)
    is_held = (~np.isnan(rows.values)).sum(axis=0) > 0
    held = tuple(column.name for k, column in enumerate(model.layout.columns) if is_held[k])
    return Adapted(fit.predictor, noise, dispersion, calibration, standing, held, notes, fits)


def finish(model: PooledModel, adapted: Adapted) -> LocalModel:
    thresholds, notes = own_thresholds(model, adapted.calibration)
    return LocalModel(
        layout=model.layout,
        predictor=adapted.predictor,
        alpha=model.settings.alpha,
        thresholds=thresholds,
        noise=adapted.noise,
        dispersion=adapted.dispersion,
        label_shares=model.label_shares,
        columns_held=adapted.columns_held,
        standing=adapted.standing,
        notes=(*adapted.notes, *notes),
    )


def _standing(model: PooledModel, rows: Rows, together: OwnFit, alone: OwnFit) -> Standing:
    y = model.encoder.encode_target(rows.y)
    likelihood, units = likelihood_for(model.layout.target), model.encoder.target_scale**2
    with_network, own = (units * likelihood.loss(y, fit.unseen) for fit in (together, alone))
    count = max(len(y), 1)
    error = 0.0
    if count >= _FEWEST_TO_COMPARE:
        variance = (with_network - own).var()
        if model.layout.target.labels:
            # A rare outcome that happens to be absent hides how much the difference can vary.
            p, q = (likelihood.expected(fit.unseen) + 1e-12 for fit in (together, alone))
            gaps = np.log(p / q)
            variance = max(variance, ((p * gaps**2).sum(1) - (p * gaps).sum(1) ** 2).mean())
        error = np.sqrt(variance / count)
    return Standing(
        rows=len(y),
        with_network=with_network.sum() / count,
        alone=own.sum() / count,
        standard_error=error,
    )


def _surprise(y: Floats, scores: Scores, noise: float) -> Floats:
    return np.abs(y - scores.mean[:, 0]) / np.sqrt(scores.variance[:, 0] + noise)


def _calibration(
    model: PooledModel, y: Floats, unseen: Scores, noise: float, dispersions: Floats | float
) -> Calibration:
    target, one_group = model.layout.target, np.zeros(len(y), dtype=np.int64)
    if not target.labels:
        return Calibration(_surprise(y, unseen, noise) / np.sqrt(dispersions), one_group)
    groups = y.astype(np.int64) if model.settings.per_class else one_group
    return Calibration(likelihood_for(target).loss(y, unseen), groups)

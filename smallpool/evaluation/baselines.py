"""
What a set of rows achieves with no network: one business's rows, or everyone's in one heap.

Scales, penalty, number of trees and their weight are all chosen from those rows alone.
"""

import numpy as np

from smallpool.evaluation.boosting import Mask, Sample, stages, tune
from smallpool_server.training.features import candidates
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.values import Observations, OutcomeSummary, Scores
from smallpool_shared.folds import folds_of
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import fit_sites, posterior
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder, Form
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema

FEWEST_FOR_TREES = 500
_SCALES = (0.01, 0.03, 0.06, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0)  # of a coefficient's prior
_INTERCEPT_SCALE = 2.5
_INNER_FOLDS = 3


def baseline(
    schema: Schema, rows: Rows, new: FloatsWithBlanks, trees: bool, seed: int, time: str | None
) -> Floats:
    """
    Class probabilities or the forecast for `new`: ridge, blended with `trees` if they help. With
    a `time` column they are tuned on the latest rows, as they will be tested on later ones.
    """
    encoder, late = _encoder(schema, rows), _latest(schema, rows, time)
    x, y, x_new = encoder.encode(rows.values), rows.y, encoder.encode(new)
    family, observed = encoder.family(schema.target), schema.observations(rows)
    unseen, scores = _ridge(family, x, observed, x_new, late)
    exposure = schema.exposure(new)
    expected = family.expected(scores, exposure)
    if trees and len(y) >= FEWEST_FOR_TREES:
        folds = folds_of(rows.keys, seed, _INNER_FOLDS)
        checks = (
            [(out, unseen[out]) for out in np.equal.outer(np.unique(folds), folds)]
            if late is None
            else [(late, unseen)]
        )
        if all(len(np.unique(y[~out])) > 1 for out, _ in checks):
            count, weight = tune(family, x, observed, checks, seed)
            if weight:
                *_, boosted = stages(family, x, observed, Sample(x_new, exposure), count, seed)
                expected = (1 - weight) * expected + weight * boosted
    return expected


def _latest(schema: Schema, rows: Rows, time: str | None) -> Mask | None:
    if time is None or not len(rows):
        return None
    stamps = rows.values[:, [column.name for column in schema.columns].index(time)]
    stamps = np.nan_to_num(stamps, nan=-np.inf)
    late: Mask = stamps > np.quantile(stamps, 0.75, method="lower")
    return late if late.any() else None


def _encoder(schema: Schema, rows: Rows) -> Encoder:
    """Numbers are standardised and the rest centred, as in the network, but by these rows."""
    ranged = candidates(schema)
    x = ranged.encode_with_blanks(rows.values)
    count = np.maximum((~np.isnan(x)).sum(axis=0), 1)
    mean = np.nansum(x, axis=0) / count
    sd = np.sqrt(np.nansum((x - mean) ** 2, axis=0) / count)
    is_number = ranged.form == Form.LINEAR
    usable = np.flatnonzero(sd > 1e-6)
    kept = usable[np.argsort(-(sd + is_number)[usable], kind="stable")][: MAX_FEATURES - 1]
    centre, scale = ranged.centre + mean * ranged.scale, np.where(is_number, sd, 1) * ranged.scale
    features = ranged.features()
    chosen = [features[0], *(features[k]._replace(centre=centre[k], scale=scale[k]) for k in kept)]
    family = family_for(schema.target)
    low, high = family.bounds
    y, exposure = rows.y if len(rows) else np.array([low, high]), schema.exposure(rows.values)
    known = np.zeros(0) if exposure is None else exposure[~np.isnan(exposure)]
    variance = y.var() or (high - low) ** 2 / 4
    summary = OutcomeSummary(y.mean(), variance, exposure=known.mean() if len(known) else 1.0)
    return Encoder.of(chosen, family.scale_for(summary))


def _ridge(
    family: Family, x: Floats, y: Observations, x_new: Floats, late: Mask | None
) -> tuple[Floats, Scores]:
    """Predictions for the `late` rows, or each left out, and x_new's scores, at the best ridge."""
    early, checked = (slice(None), y) if late is None else (~late, y.take(late))
    tried, sites = [], None
    for scale in _SCALES:
        root = np.diag(np.append(_INTERCEPT_SCALE, np.full(x.shape[1] - 1, scale)))
        roots = np.tile(root, (family.blocks, 1, 1))
        prior = Coefficients(mean=np.zeros(roots.shape[:2]), root=roots)
        sites, unseen = fit_sites(family, x[early], y.take(early), prior, sites)
        if late is not None:
            unseen = posterior(x[early], prior, sites).scores(x[late])
        tried.append((family.total_loss(checked, unseen), prior, unseen))
        if len(tried) > 3 and tried[-3][0] < tried[-2][0] < tried[-1][0]:
            break
    _, prior, unseen = min(tried, key=lambda trial: trial[0])
    scores = posterior(x, prior, fit_sites(family, x, y, prior).sites).scores(x_new)
    return family.expected(unseen, checked.exposure), scores

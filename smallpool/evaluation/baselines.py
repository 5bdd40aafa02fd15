"""
What a set of rows achieves with no network: one business's rows, or everyone's in one heap.

Scales, penalty, number of trees and their weight are all chosen from those rows alone.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from smallpool.evaluation.held_out import row_losses
from smallpool_server.training.features import candidates
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.values import Observations, OutcomeSummary, Scores
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import fit_sites, posterior
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder, Form
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema, Target
from smallpool_shared.sums.folds import folds_of

Mask = NDArray[np.bool_]

FEWEST_FOR_TREES = 500
_SCALES = (0.01, 0.03, 0.06, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0)  # of a coefficient's prior
_INTERCEPT_SCALE = 2.5
_MOST_TREES, _TREE_STEP, _INNER_FOLDS = 200, 10, 3
_TREE_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)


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
    expected = family.expected(scores, schema.exposure(new))
    if trees and len(y) >= FEWEST_FOR_TREES:
        folds = folds_of(rows.keys, seed, _INNER_FOLDS)
        checks = (
            [(out, unseen[out]) for out in np.equal.outer(np.unique(folds), folds)]
            if late is None
            else [(late, unseen)]
        )
        if all(len(np.unique(y[~out])) > 1 for out, _ in checks):
            count, weight = _tune_trees(schema.target, x, y, checks, seed)
            if weight:
                *_, boosted = _stages(schema.target, x, y, x_new, count, seed)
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


def _tune_trees(
    target: Target, x: Floats, y: Floats, checks: list[tuple[Mask, Floats]], seed: int
) -> tuple[int, float]:
    """How many trees, and their weight. A check is some rows and ridge's predictions for them."""
    losses = np.zeros((_MOST_TREES // _TREE_STEP, len(_TREE_WEIGHTS)))
    for out, ridge in checks:
        stages = _stages(target, x[~out], y[~out], x[out], _MOST_TREES, seed)
        for stage, boosted in enumerate(stages):
            losses[stage] += [
                row_losses(target, y[out], (1 - weight) * ridge + weight * boosted).sum()
                for weight in _TREE_WEIGHTS
            ]
    stage, weight = divmod(int(losses.argmin()), len(_TREE_WEIGHTS))
    return (stage + 1) * _TREE_STEP, _TREE_WEIGHTS[weight]


def _stages(
    target: Target, x: Floats, y: Floats, x_new: Floats, count: int, seed: int
) -> Iterator[Floats]:
    """Predictions for x_new after every _TREE_STEP boosted trees."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if target.labels else HistGradientBoostingRegressor
    model = kind(
        max_iter=count,
        max_depth=4,
        min_samples_leaf=10,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1):
        model.fit(x, y)
        staged = (model.staged_predict_proba if target.labels else model.staged_predict)(x_new)
        stages = list(islice(staged, _TREE_STEP - 1, None, _TREE_STEP))
    for stage in stages:
        if target.labels:  # these rows may lack a class
            yield stage @ np.eye(len(target.labels))[model.classes_.astype(np.intp)]
        else:
            yield stage[:, None]

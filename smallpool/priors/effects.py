"""From SHAP values to signed prior means, with variances in the same units."""

import numpy as np
from numpy.typing import NDArray

from smallpool.priors.boosting import LEARNING_RATE, Booster, Model
from smallpool.priors.harmonise import Harmonised
from smallpool.progress import Report
from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.prior import PriorColumn

_HALVINGS = 3
_HASTE = 4  # these models take longer steps than the base model, and as many times fewer
_ROWS_EXPLAINED = 2000
_FEWEST_ROWS = 3
_DIGITS = 6


def with_effects(
    data: Harmonised, booster: Booster, base: Model, seed: int, progress: Report
) -> tuple[PriorColumn, ...]:
    """
    Each source gets a model of its own: the base model would give them all the same effects. Where
    no two sources share a column, the means are the base model's, and the variances come from
    models of random halves of the rows.
    """
    rng = np.random.default_rng(seed)

    def measure(model: Model, rows: NDArray[np.intp]) -> tuple[list[float], FloatsWithBlanks]:
        sample = rng.permutation(rows)[:_ROWS_EXPLAINED]
        shap, values = booster.shap_values(model, sample), data.values[sample]
        inputs = zip(booster.column, booster.code, strict=True)
        effects = [_effect(values[:, k], shap[:, k], code) for k, code in inputs]
        return effects, np.where(np.isnan(values).all(axis=0), np.nan, abs(shap).mean(axis=0))

    groups = [np.flatnonzero(data.source == k) for k in range(len(data.names))]
    is_shared = np.max(sum(~np.isnan(data.values[rows]).all(axis=0) for rows in groups)) > 1
    replicas = groups if is_shared else [h for _ in range(_HALVINGS) for h in _halves(data, rng)]
    trees, found = base.tree_count_ // _HASTE, []
    for done, rows in enumerate(replicas):
        progress("Measuring each column's effect", done, len(replicas))
        model = booster.fit(rows, lambda _: None, trees=trees, rate=LEARNING_RATE * _HASTE)
        found.append(measure(model, rows))
    variance = _variance(np.array([effects for effects, _ in found]))
    if not is_shared:
        found = [measure(base, rows) for rows in groups]
    mean, importance = (_mean(np.array(part)) for part in zip(*found, strict=True))
    return tuple(
        PriorColumn.model_validate(
            dict(column)
            | {
                "mean": mean[booster.column == k].round(_DIGITS).tolist(),
                "variance": variance[booster.column == k].round(_DIGITS).tolist(),
                "importance": importance[k].round(_DIGITS),
            }
        )
        for k, column in enumerate(data.columns)
    )


def _halves(data: Harmonised, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """An estimate varies between such halves about as much as that from all rows would."""
    order = rng.permutation(len(data.y))
    order = order[np.argsort(family_for(data.target).strata(data.y)[order], kind="stable")]
    return [order[::2], order[1::2]]


def _effect(values: FloatsWithBlanks, shap: Floats, code: int) -> float:
    """
    The slope cov(shap, x) / var(x) of a number, or a category's mean SHAP value less the
    column's. NaN where these rows cannot tell.
    """
    is_known = ~np.isnan(values)
    x, shap = values[is_known], shap[is_known]
    if code >= 0:
        is_held = x == code
        return shap[is_held].mean() - shap.mean() if is_held.sum() >= _FEWEST_ROWS else np.nan
    if len(x) < _FEWEST_ROWS or x.var() < 1e-3:
        return np.nan
    return float(np.cov(x, shap, ddof=0)[0, 1] / x.var())


def _mean(by_group: FloatsWithBlanks) -> Floats:
    mean: Floats = np.nansum(by_group, axis=0) / np.maximum((~np.isnan(by_group)).sum(axis=0), 1)
    return mean


def _variance(effects: FloatsWithBlanks) -> Floats:
    """
    Between the groups (rows of `effects`). Two or three sources say little about a variance, and
    one says nothing, so the variance of the average effect counts as one more observation.
    """
    freedom = np.maximum((~np.isnan(effects)).sum(axis=0) - 1, 0)
    squares = np.nansum((effects - _mean(effects)) ** 2, axis=0)
    variance: Floats = (squares + squares.sum() / max(freedom.sum(), 1)) / (freedom + 1)
    return variance

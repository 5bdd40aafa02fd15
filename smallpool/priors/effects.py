"""From SHAP values to signed prior means, with variances in the same units."""

import numpy as np
from numpy.typing import NDArray

from smallpool.priors.boosting import LEARNING_RATE, Booster
from smallpool.priors.harmonise import Harmonised
from smallpool.progress import Report
from smallpool_shared.model.prior import PriorColumn
from smallpool_shared.wire.records import Floats, FloatsWithBlanks

_HALVINGS = 3
_HASTE = 4  # these models take longer steps than the base model, and as many times fewer
_FEWEST_TREES = 10
_ROWS_EXPLAINED = 2000
_FEWEST_ROWS = 3
_DIGITS = 6


def with_effects(
    data: Harmonised, booster: Booster, trees: int, seed: int, progress: Report
) -> tuple[PriorColumn, ...]:
    """
    Each source gets a model of its own: one model for all would give them all the same effects.
    Where no two sources share a column, random halves of the rows take their place.
    """
    rng = np.random.default_rng(seed)
    groups = [np.flatnonzero(data.source == k) for k in range(len(data.names))]
    holders = sum(~np.isnan(data.values[rows]).all(axis=0) for rows in groups)
    if np.max(holders) < 2:
        groups = [half for _ in range(_HALVINGS) for half in _halves(data, rng)]
    effects, importances = [], []
    for done, rows in enumerate(groups):
        progress("Measuring each column's effect", done, len(groups))
        count = max(trees // _HASTE, _FEWEST_TREES)
        model = booster.fit(rows, lambda _: None, trees=count, rate=LEARNING_RATE * _HASTE)
        sample = rng.permutation(rows)[:_ROWS_EXPLAINED]
        shap, values = booster.shap_values(model, sample), data.values[sample]
        inputs = zip(booster.column, booster.code, strict=True)
        effects.append([_effect(values[:, k], shap[:, k], code) for k, code in inputs])
        importances.append(np.where(np.isnan(values).all(axis=0), np.nan, abs(shap).mean(axis=0)))
    mean, variance = _mean_and_variance(np.array(effects))
    importance = np.ma.masked_invalid(importances).mean(axis=0).filled(0)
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
    if data.target.labels:
        order = order[np.argsort(data.y[order], kind="stable")]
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


def _mean_and_variance(effects: FloatsWithBlanks) -> tuple[Floats, Floats]:
    """
    Over the groups (rows of `effects`). Two or three sources say little about a spread, and one
    says nothing, so the variance of the average effect counts as one more observation.
    """
    count = (~np.isnan(effects)).sum(axis=0)
    mean = np.nansum(effects, axis=0) / np.maximum(count, 1)
    squares, freedom = np.nansum((effects - mean) ** 2, axis=0), np.maximum(count - 1, 0)
    usual = squares.sum() / max(freedom.sum(), 1)
    return mean, (squares + usual) / (freedom + 1)

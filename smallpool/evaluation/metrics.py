"""Measures of quality, on rows that the model did not see."""

import math
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from smallpool.evaluation.held_out import NETWORK, HeldOut
from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.outputs import Chances, Outputs
from smallpool_shared.families.region import LabelSet, Region
from smallpool_shared.inference.auc import auc

Which = NDArray[np.intp] | slice
Figures = dict[str, float]
EVERY_ROW = slice(None)


def measure(held: HeldOut, model: str, which: Which = EVERY_ROW, brief: bool = False) -> Figures:
    """
    NaN where the rows cannot tell. Only the network's model has margins of error. `brief` leaves
    out what needs scikit-learn, whose import would be an eighth of a simulation's time.
    """
    outputs, expected = held.outputs, held.expected[model][which]
    error = {key_of(outputs.error_name): outputs.error(float(held.losses[model][which].mean()))}
    figures = _of_outputs(outputs, expected, error, held, which, brief)
    if model == NETWORK:
        figures["coverage"] = float(held.covered[which].mean())
        figures |= _of_region(held.region, held.sizes[which])
    return figures


def key_of(name: str) -> str:
    return name.lower().replace(" ", "_")


@singledispatch
def _of_outputs(
    outputs: Outputs, expected: Floats, error: Figures, held: HeldOut, which: Which, brief: bool
) -> Figures:
    y, centred = held.y[which], expected[:, 0] - expected.mean()
    misses = y - expected[:, 0]
    return error | {
        "rmse": math.sqrt((misses**2).mean()),
        "mae": float(np.abs(misses).mean()),
        "r2": 1 - _ratio((misses**2).mean(), y.var()),
        "calibration_slope": _ratio(centred @ y, centred @ centred),
    }


@_of_outputs.register
def _(
    outputs: Chances, expected: Floats, error: Figures, held: HeldOut, which: Which, brief: bool
) -> Figures:
    y, classes, called = held.y[which], outputs.watched, expected.argmax(axis=1)
    happened, chance = np.equal.outer(y, classes), expected[:, classes]
    ranking = {"auc": auc_within(happened, chance, held.business[which], held.fold[which])}
    slope = {"calibration_slope": logistic_slope(happened.ravel(), chance.ravel())}
    if brief:
        return ranking | error | slope
    from sklearn import metrics

    # Averaged over the classes for which each is defined.
    *hits, _ = metrics.precision_recall_fscore_support(
        y.astype(np.int64), called, labels=classes, average="macro", zero_division=np.nan
    )
    return {
        **ranking,
        "accuracy": metrics.accuracy_score(y, called),
        **dict(zip(("precision", "recall", "f1"), map(float, hits), strict=True)),
        **error,
        **slope,
    }


@singledispatch
def _of_region(region: Region, sizes: FloatsWithBlanks) -> Figures:
    return {"interval_width": sizes.mean()}


@_of_region.register
def _(region: LabelSet, sizes: FloatsWithBlanks) -> Figures:
    return {"singleton_rate": float((sizes == 1).mean()), "set_size": sizes.mean()}


def auc_within(
    happened: NDArray[np.bool_], chance: Floats, business: Integers, fold: Integers
) -> float:
    """
    The share of pairs, one row with the outcome and one without, that are ranked the right way.
    A pair shares its business and fold, or the ranking would mix base rates and fits. Classes
    (the columns) count equally within a business, and businesses count by their rows.
    """
    cell = business * (fold.max() + 1) + fold
    order = np.argsort(cell, kind="stable")
    right, pairs = np.zeros((2, business.max() + 1, happened.shape[1]))
    for rows in np.split(order, np.flatnonzero(np.diff(cell[order])) + 1):
        for label, is_event in enumerate(happened[rows].T):
            if count := is_event.sum() * (~is_event).sum():
                right[business[rows[0]], label] += count * auc(chance[rows, label], is_event * 1.0)
                pairs[business[rows[0]], label] += count
    known = (pairs > 0).sum(axis=1)
    by_business = (right / np.maximum(pairs, 1)).sum(axis=1) / np.maximum(known, 1)
    weights = np.bincount(business) * (known > 0)
    return _ratio(by_business @ weights, weights.sum())


def logistic_slope(happened: NDArray[np.bool_], chance: Floats) -> float:
    """Of the outcome on the predicted log-odds: 1 is right, and below 1 is overconfident."""
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    odds = np.log(chance / (1 - chance))
    events, others = odds[happened], odds[~happened]
    if not len(events) or not len(others):
        return math.nan
    if events.min() >= others.max() or events.max() <= others.min():
        return math.nan  # separated, so the slope is infinite
    x = np.column_stack([np.ones_like(odds), odds - odds.mean()])

    def loss_and_gradient(line: Floats) -> tuple[float, Floats]:
        score = x @ line
        loss = (np.logaddexp(0, score) - happened * score).mean()
        return loss, (expit(score) - happened) @ x / len(x)

    return float(minimize(loss_and_gradient, [0.0, 1.0], jac=True, tol=1e-9).x[1])


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else math.nan

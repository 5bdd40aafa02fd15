"""The kinds of outcome that a prior can be built for, and how its trees are fitted to each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from smallpool_client.files.reading.origin import quote
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.logistic import sigmoid
from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.schema import Target


class Objective(NamedTuple):
    loss: str  # CatBoost's name
    standardised: Callable[[Floats], Floats]  # one source's outcomes
    level: Callable[[Floats, Floats], Floats]  # the score of a total outcome over a count of rows
    figures: Callable[[Floats, Floats], dict[str, float]]  # of outcomes and scores


def _of_log_odds(y: Floats, scores: Floats) -> dict[str, float]:
    p = sigmoid(scores)
    return {
        "auc": metrics.roc_auc_score(y, p),
        "accuracy": metrics.accuracy_score(y, p > 0.5),
        "precision": metrics.precision_score(y, p > 0.5, zero_division=0),
        "recall": metrics.recall_score(y, p > 0.5),
        "f1": metrics.f1_score(y, p > 0.5),
        "log_loss": metrics.log_loss(y, p),
    }


def _of_forecasts(y: Floats, scores: Floats) -> dict[str, float]:
    return {"rmse": metrics.root_mean_squared_error(y, scores), "r2": metrics.r2_score(y, scores)}


OBJECTIVES = {
    "binary": Objective(
        "Logloss",
        standardised=lambda y: y,
        level=lambda total, count: np.log((total + 0.5) / (count - total + 0.5)),
        figures=_of_log_odds,
    ),
    "regression": Objective(
        "RMSE",
        standardised=lambda y: (y - y.mean()) / y.std(),
        level=lambda total, count: total / np.maximum(count, 1),
        figures=_of_forecasts,
    ),
}


def objective_for(target: Target, where: str = "", remedy: str = "") -> Objective:
    if target.task not in OBJECTIVES:
        classes = len(target.labels)
        kind = f"one of {classes} classes" if classes else WORDS[target.task].outcome
        raise SmallpoolError(
            f"{quote(target.name)}{where} is {kind}, but a prior is for a "
            f"{' or '.join(OBJECTIVES)} target. {remedy}".rstrip()
        )
    return OBJECTIVES[target.task]

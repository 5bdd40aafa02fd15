"""What to do about each prediction (the SmallML paper's 4.4.3), in the words of the task."""

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.model import Forecast, LocalModel
from smallpool_shared.schema.schema import Schema

RED_FLAG = "Check by hand: the probability and the conformal set disagree"
# Where the event is the usual outcome, a set without it does not mean that it is unlikely.
STILL_LIKELY = "Lower priority: less likely than for most, but still more likely than not"
_BORDERLINE = "Borderline: "
_WORDS = {  # the set holds: the other label alone, the event alone, both
    "churn": (
        "Low risk: no action needed",
        "High risk: contact this customer now",
        "Uncertain: watch, and learn more before acting",
    ),
    "default": (
        "Low risk: standard terms",
        "High risk: review before lending",
        "Uncertain: ask for more information",
    ),
    "fraud": (
        "Low risk: process as usual",
        "High risk: investigate",
        "Uncertain: run a routine check",
    ),
}


def actions(model: LocalModel, forecast: Forecast) -> NDArray[np.object_]:
    if forecast.members is None:
        return _for_numbers(model, forecast)
    *when_sure, when_unsure = _words(model.layout)
    choices = [*when_sure, when_unsure, *(_BORDERLINE + _lower(words) for words in when_sure)]
    only = forecast.members.argmax(axis=1)
    is_sure = forecast.members.sum(axis=1) == 1
    choice = np.where(is_sure, only + forecast.borderline * (len(when_sure) + 1), len(when_sure))
    if forecast.credible is not None:
        # Per-class sets are relative to the base rate, so a disagreement must hold against it too.
        low, high = sorted([0.5, *model.label_shares[1:]] * 2)[1:3]
        disagrees = np.where(
            only == 1, forecast.credible[:, 1] < low, forecast.credible[:, 0] > high
        )
        choice[is_sure & (only == 0) & (forecast.expected[:, 1] > 0.5)] = len(choices) + 1
        choice[is_sure & disagrees] = len(choices)
    return np.array([*choices, RED_FLAG, STILL_LIKELY], dtype=object)[choice]


def _words(schema: Schema) -> tuple[str, ...]:
    if schema.target.task == "binary" and schema.purpose in _WORDS:
        return _WORDS[schema.purpose]
    sure = (f"Confident: treat as {label}" for label in schema.target.labels)
    return (*sure, "Uncertain: learn more before acting")


def _lower(words: str) -> str:
    return "on balance, " + words.partition(": ")[2]


def _for_numbers(model: LocalModel, forecast: Forecast) -> NDArray[np.object_]:
    usual = "Plan for the forecast, and allow for its range"
    if model.layout.purpose == "demand":
        usual = "Stock for the forecast, or for the top of its range if running out is costly"
    unusual = "Uncertain: this is unlike the rows learned from, so check before planning"
    is_unusual = (forecast.scores.variance[:, 0] > model.noise) | np.isinf(model.thresholds[0])
    choice = is_unusual.astype(np.intp)
    if forecast.credible is not None and forecast.interval is not None:
        choice[forecast.credible[:, 1] > forecast.interval[:, 1]] = 2
    red_flag = "Check by hand: the credible and conformal intervals disagree"
    words: NDArray[np.object_] = np.array([usual, unusual, red_flag], dtype=object)[choice]
    return words

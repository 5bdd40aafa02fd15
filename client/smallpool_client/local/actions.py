"""What to do about each prediction (the SmallML paper's 4.4.3), in the words of the task."""

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.model import Forecast, LocalModel
from smallpool_shared.families.numbers import NumberPredictive
from smallpool_shared.families.region import Interval, LabelSet
from smallpool_shared.families.words import WORDS

RED_FLAG = "Check by hand: the probability and the conformal set disagree"
# Where the event is the usual outcome, a set without it does not mean that it is unlikely.
STILL_LIKELY = "Lower priority: less likely than for most, but still more likely than not"
_BORDERLINE = "Borderline: "
_PLAN = ("Plan for the forecast, and allow for its range",)


def actions(model: LocalModel, forecast: Forecast) -> NDArray[np.object_]:
    advice = WORDS[model.layout.target.task].advice.get(model.layout.purpose)
    if isinstance(forecast.region, LabelSet):
        return _for_sets(model, forecast, forecast.region, advice or _plain(forecast.region))
    return _for_intervals(forecast, *(advice or _PLAN))


def _for_sets(
    model: LocalModel, forecast: Forecast, sets: LabelSet, advice: tuple[str, ...]
) -> NDArray[np.object_]:
    *when_sure, when_unsure = advice
    choices = [*when_sure, when_unsure, *(_BORDERLINE + _lower(words) for words in when_sure)]
    only = sets.members.argmax(axis=1)
    is_sure = sets.size == 1
    choice = np.where(is_sure, only + sets.borderline * (len(when_sure) + 1), len(when_sure))
    if forecast.credible is not None:
        # Per-class sets are relative to the base rate, so a disagreement must hold against it too.
        low, high = sorted([0.5, *model.label_shares[1:]] * 2)[1:3]
        disagrees = np.where(
            only == 1, forecast.credible[:, 1] < low, forecast.credible[:, 0] > high
        )
        choice[is_sure & (only == 0) & (forecast.expected[:, 1] > 0.5)] = len(choices) + 1
        choice[is_sure & disagrees] = len(choices)
    return np.array([*choices, RED_FLAG, STILL_LIKELY], dtype=object)[choice]


def _plain(sets: LabelSet) -> tuple[str, ...]:
    sure = (f"Confident: treat as {label}" for label in sets.labels)
    return (*sure, "Uncertain: learn more before acting")


def _lower(words: str) -> str:
    return "on balance, " + words.partition(": ")[2]


def _for_intervals(forecast: Forecast, usual: str) -> NDArray[np.object_]:
    predictive, interval = forecast.predictive, forecast.region
    assert isinstance(predictive, NumberPredictive) and isinstance(interval, Interval)
    unusual = "Uncertain: this is unlike the rows learned from, so check before planning"
    is_unusual = (predictive.mean_variance > predictive.noise_variance) | np.isinf(interval.high)
    choice = is_unusual.astype(np.intp)
    if forecast.credible is not None:
        # Where nearly every outcome is zero, the interval rightly stops at the mean.
        is_past_mean = interval.high > predictive.mean[:, 0]
        choice[is_past_mean & (forecast.credible[:, 1] > interval.high)] = 2
    red_flag = "Check by hand: the credible and conformal intervals disagree"
    words: NDArray[np.object_] = np.array([usual, unusual, red_flag], dtype=object)[choice]
    return words

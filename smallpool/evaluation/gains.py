"""What the network gains over another model, and whether joining is worth it."""

import math
from collections import Counter
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from smallpool.evaluation.held_out import ALONE, NETWORK, HeldOut
from smallpool.evaluation.metrics import EVERY_ROW, Which
from smallpool.evaluation.paired import CONFIDENCE, paired_test

_CLEAR, _LEANING = (1 + CONFIDENCE) / 2, 0.8
_FEWEST_ROWS = 20
_FEWEST_UNUSUAL = 3  # rows without the commonest outcome: with none, "never" looks perfect


class Answer(StrEnum):
    YES = "Yes"
    PROBABLY = "Probably"
    UNCLEAR = "Unclear"
    PROBABLY_NOT = "Probably not"
    NO = "No"
    TOO_FEW = "Too little data"


class Gain(NamedTuple):
    """The share of the other model's error (such as log loss or RMSE) that the network removes."""

    share: float
    low: float
    high: float
    p_value: float
    answer: Answer


def gain(held: HeldOut, over: str = ALONE, which: Which = EVERY_ROW) -> Gain:
    """The test is on the log of the ratio of mean losses, row by row through the delta method."""
    other, own = held.losses[over][which], held.losses[NETWORK][which]
    if len(own) < _FEWEST_ROWS or not (other.any() and own.any()) or _is_one_sided(held, which):
        return Gain(math.nan, math.nan, math.nan, math.nan, Answer.TOO_FEW)
    log_ratios = np.log(other.mean() / own.mean()) + other / other.mean() - own / own.mean()
    test = paired_test(log_ratios, held.fold[which], held.folds)
    left = np.exp(-np.array([test.mean, *test.interval]))
    share, low, high = (1 - held.outputs.error(ratio) for ratio in left.tolist())
    return Gain(share, low, high, test.p_value, _answer(test.support))


def gains_by_business(held: HeldOut) -> dict[str, Gain]:
    return {
        name: gain(held, ALONE, rows) for name, rows in zip(held.names, held.positions, strict=True)
    }


def headline(overall: Gain, each: dict[str, Gain]) -> str:
    change = f"{abs(overall.share):.0%}" if abs(overall.share) >= 0.01 else "under 1%"
    # Even if none lost, luck would put this many on the wrong side.
    has_losers = tally(each).get(Answer.NO, 0) > (1 - _CLEAR) * len(each)
    worth_it = "worth it, though not for everyone" if has_losers else "worth it"
    return {
        Answer.YES: f"Joining is {worth_it}: {change} less error than going alone.",
        Answer.PROBABLY: f"Joining is probably {worth_it}: {change} less error than going alone.",
        Answer.UNCLEAR: "Joining makes no clear difference overall.",
        Answer.PROBABLY_NOT: f"Joining is probably not worth it: {change} more error than alone.",
        Answer.NO: f"Joining is not worth it here: {change} more error than going alone.",
        Answer.TOO_FEW: "There is too little data to tell whether joining is worth it.",
    }[overall.answer]


def tally(gains: dict[str, Gain]) -> dict[Answer, int]:
    counts = Counter(own.answer for own in gains.values())
    return {answer: counts[answer] for answer in Answer if counts[answer]}


def _is_one_sided(held: HeldOut, which: Which) -> bool:
    y = held.y[which]
    return bool(len(y) - np.unique(y, return_counts=True)[1].max() < _FEWEST_UNUSUAL)


def _answer(support: float) -> Answer:
    if support >= _LEANING:
        return Answer.YES if support >= _CLEAR else Answer.PROBABLY
    if support <= 1 - _LEANING:
        return Answer.NO if support <= 1 - _CLEAR else Answer.PROBABLY_NOT
    return Answer.UNCLEAR

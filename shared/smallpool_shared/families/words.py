"""What people read about each kind of outcome."""

from collections.abc import Mapping
from typing import NamedTuple


class Words(NamedTuple):
    """
    `advice` is by purpose, and lists the purposes that the task can have besides "other". For sets
    it has a line for each label alone and one for several; for intervals, one line.
    """

    outcome: str  # completes "It was read as ..."
    loss: str
    advice: Mapping[str, tuple[str, ...]]
    in_points: bool = False  # a change in the prediction is in percentage points
    score: str = "units of the model's score"  # what an effect is measured in


class Phrases(NamedTuple):
    """For pages and reports. Families whose outputs read alike share them."""

    prediction: str
    predictions: str
    row: str
    valued: str  # what the value in an offer is for
    in_units: str  # follows a sentence about changes in a prediction
    region: str
    axes: tuple[str, str]  # of predictions against what happened


CHANCES = Phrases(
    prediction="chance",
    predictions="probabilities",
    row="customer",
    valued="a customer",
    in_units=", in percentage points",
    region="set",
    axes=("Predicted chance", "How often it happened"),
)
FORECASTS = Phrases(
    prediction="forecast",
    predictions="forecasts",
    row="row",
    valued="one unit",
    in_units="",
    region="interval",
    axes=("Forecast", "Actual"),
)
# The losses that are reported by their root, which is in the target's units.
ROOTS = {"squared error": "RMSE"}

_RISKS = {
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
_STOCK = {
    "demand": ("Stock for the forecast, or for the top of its range if running out is costly",)
}

WORDS = {
    "binary": Words("one of two outcomes", "log loss", _RISKS, in_points=True, score="log-odds"),
    "multiclass": Words("one of several classes", "log loss", {}, in_points=True, score="log-odds"),
    "regression": Words(
        "a number", "squared error", _STOCK, score="standard deviations of the outcome"
    ),
    "count": Words(
        "a count (a whole number, zero or more)", "Poisson deviance", _STOCK, score="log ratios"
    ),
    "amount": Words(
        "an amount (zero or more, and skewed)", "Tweedie deviance", _STOCK, score="log ratios"
    ),
}

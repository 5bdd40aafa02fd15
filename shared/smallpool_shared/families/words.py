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
    "binary": Words("one of two outcomes", "log loss", _RISKS, in_points=True),
    "multiclass": Words("one of several classes", "log loss", {}, in_points=True),
    "regression": Words("a number", "squared error", _STOCK),
}

"""How figures are named and written, on the terminal and in the report."""

import math
from typing import NamedTuple

from smallpool.evaluation.held_out import ALONE, NETWORK, POOLED

UNKNOWN = "-"
MODELS = {NETWORK: "In the network", ALONE: "Alone", POOLED: "One model for all"}


class Metric(NamedTuple):
    name: str
    meaning: str
    form: str = ".3f"  # empty for an amount in the target's units


METRICS = {
    "auc": Metric("AUC", "Ranking within a business: 0.5 is guessing, 1 is perfect"),
    "accuracy": Metric("Accuracy", "The likeliest outcome was the true one", ".1%"),
    "precision": Metric("Precision", "Of those predicted, the share that happened", ".1%"),
    "recall": Metric("Recall", "Of those that happened, the share predicted", ".1%"),
    "f1": Metric("F1", "Precision and recall in one figure"),
    "log_loss": Metric("Log loss", "The error of the probabilities: lower is better"),
    "rmse": Metric("RMSE", "The typical miss, with large ones counting more", ""),
    "mae": Metric("MAE", "The average miss", ""),
    "r2": Metric("R2", "The share of all variation that is explained"),
    "calibration_slope": Metric("Calibration slope", "1 is right; less is overconfident", ".2f"),
    "coverage": Metric("Coverage", "The margin of error held the true outcome", ".1%"),
    "singleton_rate": Metric("Singleton rate", "The set held just one outcome", ".1%"),
    "set_size": Metric("Set size", "Outcomes in a set, on average", ".2f"),
    "interval_width": Metric("Interval width", "From low to high, on average", ""),
}


def metric(key: str) -> Metric:
    """Any other key is a family's own loss."""
    name = key.replace("_", " ").capitalize()
    return METRICS.get(key, Metric(name, "The error that gains refer to: lower is better", ""))


def figure(key: str, value: float) -> str:
    if math.isnan(value):
        return UNKNOWN
    form = metric(key).form
    return format(value, form) if form else amount(value)


def amount(value: float) -> str:
    if math.isinf(value):
        return "unbounded"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def signed(share: float) -> str:
    return UNKNOWN if math.isnan(share) else f"{share:+,.1%}"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "too few rows"
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"

"""
When to raise an alert.

A change must be large enough to matter and beyond chance. The tests are strict, at about one in a
thousand, because they are made again each time that an outcome arrives.
"""

import math
from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from smallpool_client.monitoring.drift import ColumnDrift
from smallpool_client.monitoring.measures import ranking
from smallpool_client.monitoring.tables import Outcomes
from smallpool_shared.families.outputs import Chances, Outputs
from smallpool_shared.inference.shares import covers_too_few
from smallpool_shared.wire.records import Record
from smallpool_shared.wording import listed

FEWEST_OUTCOMES = 30
_Z = 3.3
_AUC_DROP = 0.05
_LOSS_RISE = 1.25**2  # a quarter more in the size of a miss
_RATE_FACTOR = 1.5


class Alert(Record):
    """`summary` holds nothing from a row, so it is logged and sent. `detail` stays at home."""

    name: str
    summary: str
    detail: str


def outcome_alerts(outcomes: Outcomes, outputs: Outputs, alpha: float) -> Iterator[Alert]:
    if len(outcomes) < FEWEST_OUTCOMES:
        return
    if covers_too_few(outcomes.covered.sum(), len(outcomes), alpha, _Z):
        yield Alert(
            name="coverage",
            summary="The margins of error miss too many outcomes.",
            detail=f"They held {outcomes.covered.mean():.0%} of {len(outcomes):,} outcomes, "
            f"against a target of {1 - alpha:.0%}. Rely less on confident predictions for now.",
        )
    yield from _accuracy(outputs, outcomes)


def drift_alerts(columns: list[ColumnDrift]) -> Iterator[Alert]:
    """One for all columns, as a changed export moves many at once."""
    if drifted := [item for item in columns if item.has_drifted]:
        names = listed([f"'{item.column}'" for item in drifted], 5)
        yield Alert(
            name="drift",
            summary=f"The rows being scored differ from those learned from in {names}.",
            detail=" ".join(item.words for item in drifted[:3])
            + " If the export changed, correct it. If the customers did, add recent outcomes.",
        )


@singledispatch
def _accuracy(outputs: Outputs, outcomes: Outcomes) -> Iterator[Alert]:
    """On the log scale, where the standard error of a mean loss is sd / (mean sqrt(n))."""
    losses = outputs.family.loss_of(outcomes.y, outcomes.expected)
    usual = outcomes.usual_loss.mean()
    # Written so that NaN, for a business that had no rows to learn from, raises nothing.
    if not losses.mean() > usual > 0:
        return
    error = max(losses.std() / losses.mean(), math.sqrt(2)) / math.sqrt(len(losses))
    if math.log(losses.mean() / usual) > math.log(_LOSS_RISE) + (_Z - 1) * error:
        yield Alert(
            name="accuracy",
            summary="Forecasts miss by clearly more than they used to.",
            detail=f"Their error ({outputs.error_name}) is {outputs.error(losses.mean()):,.4g}, "
            f"against {outputs.error(usual):,.4g} on earlier rows. Check the outcome's unit, and "
            "what changed.",
        )


@_accuracy.register
def _(outputs: Chances, outcomes: Outcomes) -> Iterator[Alert]:
    ranked = ranking(outcomes, outputs.watched)
    if ranked and ranked.promised - ranked.auc.value > _AUC_DROP + (_Z - 1) * ranked.error:
        yield Alert(
            name="accuracy",
            summary="The model ranks customers clearly worse than it expected to.",
            detail=f"Its AUC is {ranked.auc.value:.2f}, where its probabilities imply "
            f"{ranked.promised:.2f}. Check that columns and outcomes still mean what they did.",
        )
    if outputs.event is not None:
        yield from _rate(outcomes, outputs.event)


def _rate(outcomes: Outcomes, event: str) -> Iterator[Alert]:
    """
    Sets per class keep their coverage when the event becomes commoner, and the AUC holds too, so
    this is tested apart. The square root steadies the variance of a small count.
    """
    chance = np.clip(outcomes.expected[:, 1], 1e-9, 1 - 1e-9)
    count, seen, promised = len(chance), outcomes.y.sum(), chance.sum()
    sd = math.sqrt(chance @ (1 - chance) / promised) / 2
    shift = math.log(
        (seen + 0.5) * (count - promised + 0.5) / (count - seen + 0.5) / (promised + 0.5)
    )
    beyond_chance = abs(math.sqrt(seen + 3 / 8) - math.sqrt(promised + 3 / 8)) > (_Z + 1) * sd
    if beyond_chance and abs(shift) > math.log(_RATE_FACTOR):
        yield Alert(
            name="rate",
            summary="The outcome is clearly more or less common than predicted.",
            detail=f"{seen / count:.0%} of {count:,} outcomes were '{event}', against "
            f"{promised / count:.0%} predicted. Check that both outcomes get recorded.",
        )

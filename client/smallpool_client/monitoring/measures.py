"""Figures from later outcomes, each with the range that its sample allows."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from smallpool_client.monitoring.tables import Mask, Outcomes
from smallpool_shared.arrays import Floats
from smallpool_shared.families.outputs import Outputs
from smallpool_shared.inference.auc import auc
from smallpool_shared.inference.shares import wilson
from smallpool_shared.wire.records import Record

_Z = 1.96
_FEWEST_OF_A_CLASS = 5


class Estimate(Record):
    """A figure from `count` rows, and its 95% interval."""

    value: float
    low: float
    high: float
    count: int

    def in_words(self, form: str = ".0%") -> str:
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}})"


class Ranking(NamedTuple):
    """The AUC; the AUC if the probabilities were right; and the standard error in that case."""

    auc: Estimate
    promised: float
    error: float


def share(holds: Mask) -> Estimate | None:
    if not len(holds):
        return None
    low, high = wilson(int(holds.sum()), len(holds))
    return Estimate(value=holds.mean(), low=low, high=high, count=len(holds))


def mean(values: Floats) -> Estimate | None:
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    t = stdtrit(len(values) - 1, 0.975)
    centre, margin = values.mean(), t * values.std(ddof=1) / math.sqrt(len(values))
    return Estimate(value=centre, low=centre - margin, high=centre + margin, count=len(values))


def root_mean_square(errors: Floats) -> Estimate | None:
    if (square := mean(errors**2)) is None:
        return None
    value, low, high = np.sqrt(np.maximum([square.value, square.low, square.high], 0))
    return Estimate(value=value, low=low, high=high, count=square.count)


def ranking(outcomes: Outcomes, labels: list[int]) -> Ranking | None:
    """Each label against the rest, averaged over the labels with enough rows on both sides."""
    figures = []
    for label in labels:
        chance, happened = outcomes.expected[:, label], outcomes.y == label
        events, others = int(happened.sum()), int((~happened).sum())
        if min(events, others) >= _FEWEST_OF_A_CLASS:
            found = auc(chance, happened * 1.0)
            promised = auc(chance, np.clip(chance, 1e-9, 1 - 1e-9))
            # A perfect score on a few rows is no certainty.
            seen = _auc_error(min(found, 1 - 1 / min(events, others)), events, others)
            figures.append((found, seen, promised, _auc_error(promised, events, others)))
    if not figures:
        return None
    # Averaging standard errors treats the labels as fully correlated, which is the wide side.
    found, seen, promised, error = np.mean(figures, axis=0).tolist()
    low, high = max(found - _Z * seen, 0.0), min(found + _Z * seen, 1.0)
    return Ranking(Estimate(value=found, low=low, high=high, count=len(outcomes)), promised, error)


def _auc_error(auc: float, events: int, others: int) -> float:
    """Hanley and McNeil's standard error, with the rarer label as the event."""
    few, many = sorted((events, others))
    shared = (few - 1) * (auc / (2 - auc) - auc**2) + (many - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    return math.sqrt((auc * (1 - auc) + shared) / (few * many))


def _auc(outcomes: Outcomes, outputs: Outputs) -> Estimate | None:
    ranked = ranking(outcomes, outputs.watched)
    return ranked.auc if ranked else None


_MEASURES: dict[str, Callable[[Outcomes, Outputs], Estimate | None]] = {
    "coverage": lambda seen, _: share(seen.covered > 0),
    "auc": _auc,
    "error": lambda seen, _: root_mean_square(seen.expected[:, 0] - seen.y),
    "bias": lambda seen, _: mean(seen.expected[:, 0] - seen.y),
    "wrong": lambda seen, _: share(seen.expected.argmax(axis=1) != seen.y),
    "outcome_rate": lambda seen, _: share(seen.y > 0),
    "false_alarms": lambda seen, _: share(seen.flagged[seen.y == 0] > 0),
    "missed": lambda seen, _: share(seen.flagged[seen.y > 0] == 0),
}


def measured(
    outcomes: Outcomes, outputs: Outputs, wanted: Collection[str]
) -> dict[str, Estimate | int | None]:
    """The number of outcomes, and each `wanted` measure that these outputs have."""
    names = _MEASURES.keys() & outputs.measures & set(wanted)
    return {"outcomes": len(outcomes)} | {n: _MEASURES[n](outcomes, outputs) for n in names}

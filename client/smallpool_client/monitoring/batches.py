"""
Outcomes in the form in which they may be shared.

An outcome joins one batch for coverage and one for comparing versions, and never another. A total
holds whole batches, so any two totals are equal or differ by at least one whole batch.
"""

import numpy as np

from smallpool_client.monitoring.logbook import Logbook
from smallpool_client.monitoring.tables import NONE, UNSENT, Mask
from smallpool_shared.arrays import Integers
from smallpool_shared.queries.outcomes import Batch


def sealed_batches(book: Logbook, size: int) -> list[Batch]:
    """Every batch so far, once waiting outcomes have been sealed in batches of at least `size`."""
    with book.database.transaction():
        if not (outcomes := book.outcomes.read()):
            return []
        coverage, comparison = outcomes.coverage_batch.copy(), outcomes.comparison_batch.copy()
        _seal(coverage, np.ones(len(outcomes), dtype=bool), size)
        is_compared = outcomes.newer != NONE
        for newer, older in np.unique([outcomes.newer, outcomes.older], axis=1).T:
            is_pair = is_compared & (outcomes.newer == newer) & (outcomes.older == older)
            _seal(comparison, is_pair, size)
        if np.any(
            (coverage != outcomes.coverage_batch) | (comparison != outcomes.comparison_batch)
        ):
            sealed = {"coverage_batch": coverage, "comparison_batch": comparison}
            book.outcomes.replace(outcomes, outcomes.model_copy(update=sealed))
    return [
        Batch(int(outcomes.arrived_under[rows[-1]]), None, outcomes.covered[rows].astype(float))
        for rows in _members(coverage)
    ] + [
        Batch(int(outcomes.newer[rows[0]]), int(outcomes.older[rows[0]]), outcomes.difference[rows])
        for rows in _members(comparison)
    ]


def _seal(batch: Integers, is_eligible: Mask, size: int) -> None:
    """Batches are as small as allowed, since forgetting one customer withdraws a whole one."""
    waiting = np.flatnonzero(is_eligible & (batch == UNSENT))
    if count := len(waiting) // size:
        batch[waiting] = (
            max(batch.max(), UNSENT) + 1 + np.arange(len(waiting)) * count // len(waiting)
        )


def _members(batch: Integers) -> list[Integers]:
    order = np.argsort(batch, kind="stable")
    order = order[batch[order] > UNSENT]
    return np.split(order, np.unique(batch[order], return_index=True)[1])[1:]

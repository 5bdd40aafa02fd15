"""A first description of the outcome."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from smallpool_client.files.conforming.conform import read_outcomes
from smallpool_client.files.drafting.ranges import outcome_range
from smallpool_client.files.drafting.texts import filled, merge_spellings, mostly, reads_as_number
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.numbers import parse_number, read_numbers
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_client.files.reading.text import UNKNOWN_OUTCOMES
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import family_type
from smallpool_shared.schema.outcomes import Purpose, guess_opposite, guess_purpose, is_event
from smallpool_shared.schema.schema import MAX_CLASSES, Target, Task
from smallpool_shared.schema.words import category_key


def draft_target(
    cells: Cells, task: Task | None, min_rows: int, of_numbers: Callable[[FloatsWithBlanks], Task]
) -> tuple[Target, Purpose]:
    name, counts = str(cells.name), merge_spellings(filled(cells, UNKNOWN_OUTCOMES))
    purpose = guess_purpose(name, "binary", list(counts))
    meanings = {label: is_event(label, purpose) for label in counts}
    if len(counts) < 2 or set(meanings.values()) in ({True}, {False}):
        found = f"only {quote_all(list(counts))}" if counts else "no values"
        raise SmallpoolError(
            f"The target {quote(name)} holds {found}, so there is nothing to learn. "
            "Add rows with other outcomes, or choose another target."
        )
    if None not in meanings.values() and (task is None or _most_labels(task) == 2):
        # Yes, Y and 1 in one column are one outcome.
        commonest = {meanings[label]: label for label, _ in reversed(counts.most_common())}
        counts = Counter(commonest.values())
    strays = [label for label in counts if meanings[label] is None]
    is_slip = sum(counts[label] for label in strays) <= 2 and not any(map(reads_as_number, strays))
    if is_slip and {True, False} <= set(meanings.values()):
        task = task or "binary"  # so that a 'Yse' among Yes and No is reported below
    if task is None and len(counts) > 2 and mostly(counts, reads_as_number):
        task = of_numbers(read_numbers(cells))
    task = task or ("binary" if len(counts) == 2 else "multiclass")
    purpose = guess_purpose(name, task, list(counts))
    if not (limit := _most_labels(task)):
        low, high = outcome_range(read_outcomes(cells, task), min_rows)
        return Target(name=name, task=task, low=low, high=high), purpose
    if len(counts) > limit:
        rarest = counts.most_common()[-1][0]
        raise cells.error(
            rarest,
            f"a {task} target has at most {limit} values, but this has {len(counts)} "
            f"({quote_all(list(counts), 6)}), such as {quote(rarest)} here. "
            "Correct the values, or choose another task or target.",
        )
    if limit == 2:
        rank = {False: 0, None: 1, True: 2}
        labels = sorted(counts, key=lambda c: (rank[meanings[c]], -counts[c], category_key(c)))
    else:
        labels = sorted(counts, key=_natural_order)
    opposite_of = guess_opposite(name, labels) if len(labels) == 2 else ()
    return Target(name=name, task=task, labels=tuple(labels), opposite_of=opposite_of), purpose


def _most_labels(task: Task) -> int:
    return min(family_type(task).label_counts[-1], MAX_CLASSES)


def _natural_order(label: str) -> tuple[float, str]:
    number = parse_number(label)
    return (number.point or 0.0) if number else np.inf, category_key(label)

"""A query with its place in a run."""

from dataclasses import dataclass

from smallpool_shared.sums.query import Query


@dataclass(frozen=True)
class Ask:
    """
    `step` counts the totals that `run` has received. After a dropout the same step is asked
    again, of a smaller `roster`, with the next `attempt`.
    """

    run: str
    step: int
    attempt: int
    roster: tuple[str, ...]
    query: Query

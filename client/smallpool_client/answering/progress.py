"""
Where a member stands in a run. Every transition is decided here.

    a new run, at step 0     OPEN    the last run's state is dropped
    the next step            NEXT    the last answer went into a total
    the same step again      AGAIN   after a restart or a dropout
    anything else            a refusal, as is a switch between queries with and without noise

A check of later outcomes keeps its own place, so it leaves a training's state alone.
"""

from enum import Enum, auto
from typing import ClassVar

from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import PrivateQuery
from smallpool_shared.sums.query import Query
from smallpool_shared.sums.workspace import THIS_RUN
from smallpool_shared.wire.records import Record

THIS_CHECK = "check/"


class Move(Enum):
    OPEN = auto()
    NEXT = auto()
    AGAIN = auto()


class LastAnswer(Record):
    kind: ClassVar[str] = "last answer"

    run: str
    step: int
    query_kind: str
    words: Words
    audience: str
    is_noisy: bool

    @classmethod
    def of(cls, ask: Ask, words: Words) -> "LastAnswer":
        return cls(
            run=ask.run,
            step=ask.step,
            query_kind=ask.query.kind,
            words=words,
            audience=ask.audience,
            is_noisy=isinstance(ask.query, PrivateQuery),
        )


def folder_of(query: Query) -> str:
    """The prefix under which the query's run keeps its state."""
    return THIS_CHECK if query.is_monitoring else THIS_RUN


def move(last: LastAnswer | None, ask: Ask) -> Move:
    query = ask.query
    if last is None or last.run != ask.run:
        if ask.step != 0:
            raise Refusal("it has no record of this run's earlier rounds")
        return Move.OPEN
    if isinstance(query, PrivateQuery) != last.is_noisy:
        raise Refusal("a run cannot mix queries with and without noise")
    if (ask.step, query.kind, query.size()) == (last.step, last.query_kind, last.words.size):
        return Move.AGAIN
    if ask.step != last.step + 1:
        raise Refusal("the query came out of order")
    return Move.NEXT

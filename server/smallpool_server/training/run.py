"""Steps a program through its rounds. A transport only carries queries and adds answers."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Generic, TypeVar

from smallpool_shared.arrays import Floats, Words
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.sums.fixed_point import from_words
from smallpool_shared.sums.noisy_query import NoisyQuery, OpenRun
from smallpool_shared.sums.query import Parts, Query, expect
from smallpool_shared.threads import one_thread

T = TypeVar("T")


@dataclass(frozen=True)
class Total:
    """The sum of `members` answers, which took `attempts` tries, in round number `round`."""

    parts: Parts
    members: int
    attempts: int
    round: int

    def __getitem__(self, name: str) -> Floats:
        return self.parts[name]


Program = Generator[Query, Total, T]


class Run(Generic[T]):
    """Deterministic given its totals, so a run can be replayed. `query` is None once it is over."""

    query: Query | None
    result: T

    def __init__(self, program: Program[T]) -> None:
        self._program = program
        self.step = 0
        self.attempt = 0
        self.budget: RunBudget | None = None
        self._paid = 0.0
        self._advance(None)

    @property
    def spent(self) -> float:
        """The most that the run costs a customer, once the current query has been answered."""
        query = self.query
        return self._paid + (query.cost(self.attempt + 1) if isinstance(query, NoisyQuery) else 0)

    def receive(self, total: Words, members: int) -> None:
        assert self.query is not None, "the run is over"
        expect(total.shape == (self.query.size(),), "length")
        parts = self.query.unflatten(from_words(total, self.query.bits))
        self.query.check_total(parts)
        self.query.check_against_roster(parts, members)
        self._paid = self.spent
        if isinstance(self.query, OpenRun):
            self.budget = self.query.budget
        attempts, self.attempt = self.attempt + 1, 0
        self.step += 1
        self._advance(Total(parts, members, attempts, self.step))

    def abandon(self) -> None:
        """A member left in mid-round: the same query goes to those who remain."""
        self.attempt += 1

    def _advance(self, total: Total | None) -> None:
        try:
            with one_thread():
                self.query = next(self._program) if total is None else self._program.send(total)
        except StopIteration as end:
            self.query, self.result = None, end.value

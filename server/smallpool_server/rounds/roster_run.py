"""
The round loop of every transport, with no I/O: who is asked what, and what follows from a round.

A transport puts `ask()` to the roster, and reports a total or those who left. After a departure
the same query goes to those who remain, for as long as they are a quorum.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from smallpool_server.training.run import Run
from smallpool_shared.arrays import Words
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.settings import MIN_MEMBERS
from smallpool_shared.sums.ask import Ask

T = TypeVar("T")


class RosterRun(Generic[T]):
    def __init__(
        self,
        run: Run[T],
        name: str,
        members: Iterable[str],
        quorum: int = MIN_MEMBERS,
        shown_as: Mapping[str, str] = {},
    ) -> None:
        """`shown_as` gives other names for members, to use in a message."""
        self.run = run
        self.name = name
        self.quorum = max(quorum, MIN_MEMBERS)
        self.roster = tuple(sorted(members))
        self.departures: dict[str, str] = {}
        self._shown_as = shown_as

    def ask(self) -> Ask | None:
        """None once the program has its result."""
        run = self.run
        if run.query is None:
            return None
        return Ask(self.name, run.step, run.attempt, self.roster, run.query)

    def receive(self, total: Words) -> None:
        self.run.receive(total, len(self.roster))

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        self.departures.update(sorted(reasons.items()))
        self.roster = tuple(name for name in self.roster if name not in self.departures)
        if len(self.roster) < self.quorum:
            reason, count = Counter(self.departures.values()).most_common(1)[0]
            first = next(name for name, why in self.departures.items() if why == reason)
            first = self._shown_as.get(first, first)
            who = f"'{first}' and {count - 1} more" if count > 1 else f"'{first}'"
            raise SmallpoolError(
                f"Only {len(self.roster)} businesses could take part, and at least {self.quorum} "
                f"are needed. Left out: {who}, because {reason.rstrip('.')}."
            )
        self.run.abandon()

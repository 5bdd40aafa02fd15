"""Any program, run under masks. No I/O: a transport carries `round` until there is none.

    while masked.round is not None:
        for name in masked.round.names:
            masked.round.receive(name, ask(name, masked.round.request(name)))
        masked.close_round()

Its saved state is the events that `close_round` returns. Store each before the next round goes
out. Given them back, it asks members exactly what it last asked, so they send the same bytes and
spend no more privacy budget.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from smallpool_server.rounds.roster_run import RosterRun
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.rounds import Introductions, KeyRound, Round, SumRound
from smallpool_shared.settings import MIN_MEMBERS
from smallpool_shared.wire.messages import digest
from smallpool_shared.wire.rounds_pb2 import Event, Place

T = TypeVar("T")


class MaskedRun(RosterRun[T]):
    round: Round | None

    def __init__(
        self,
        run: Run[T],
        name: str,
        members: Iterable[str],
        authority: bytes,
        quorum: int = MIN_MEMBERS,
        events: Iterable[Event] = (),
        shown_as: Mapping[str, str] = {},
    ) -> None:
        super().__init__(run, name, members, quorum, shown_as)
        self._authority = authority
        self._formed = self._place()
        for event in events:
            if event.HasField("total") and event.total.query_digest != digest(self._query()):
                raise SmallpoolError(
                    "An interrupted run cannot go on, because smallpool now computes it "
                    "differently, as after an upgrade. Train again."
                )
            self._apply(event)
        self.round = self._key_round()

    def close_round(self, absent: Mapping[str, str] = {}) -> Event | None:
        """Call when no member is awaited, or with the reason why each `absent` one is dropped."""
        closed, self.round = self.round, None
        assert closed is not None, "the run is over"
        if reasons := {**absent, **closed.refusals}:
            event = Event(departure=Event.Departure(reasons=reasons))
            self._apply(event)
            self.round = self._key_round()
            return event
        if isinstance(closed, KeyRound):
            self.round = self._sum_round(closed.introductions())
            return None
        assert isinstance(closed, SumRound)
        words = closed.total().astype("<u8", copy=False).tobytes()
        query = digest(closed.common.question.query)
        event = Event(total=Event.Total(query_digest=query, words=words))
        self._apply(event)
        self.round = self._sum_round(None)
        return event

    def _apply(self, event: Event) -> None:
        if event.HasField("total"):
            self.receive(np.frombuffer(event.total.words, "<u8"))
        else:
            self.leave_out(event.departure.reasons)
            self._formed = self._place()

    def _key_round(self) -> Round | None:
        if self.run.query is None:
            return None
        return KeyRound(self._formed, self.roster, self._authority)

    def _sum_round(self, introductions: Introductions | None) -> Round | None:
        if self.run.query is None:
            return None
        size = self.run.query.size()
        return SumRound(self._place(), self.roster, self._query(), size, introductions)

    def _query(self) -> bytes:
        return b"" if self.run.query is None else self.run.query.to_bytes()

    def _place(self) -> Place:
        return Place(run=self.name, step=self.run.step, attempt=self.run.attempt)

"""Who is connected, and what each connection has yet to be sent.

There are no queues. A connection is sent whatever it lacks of the current terms, model and round,
so a slow member holds no memory and a returning one catches up by the same path.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from smallpool_shared.masks.rounds import Round
from smallpool_shared.trust.certificates import Holder, key_id
from smallpool_shared.wire.messages import digest
from smallpool_shared.wire.service_pb2 import (
    CoordinatorMessage,
    MemberMessage,
    Model,
    Presence,
    Terms,
)


@dataclass
class Connection:
    name: str
    holder: Holder  # of the member's latest certificate
    presence: Presence
    sent_model: bytes = b""
    sent_terms: bytes = b""
    sent_round: int = 0
    renewal: bytes = b""
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    dismissed: asyncio.Event = field(default_factory=asyncio.Event)

    @cached_property
    def key_id(self) -> str:
        return key_id(self.holder.key)


class Hub:
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}
        self.members: set[str] = set()
        self.round: Round | None = None
        self.round_complete = asyncio.Event()
        self.model_version = 0
        self.bytes_sent = Counter[str]()
        self.bytes_received = Counter[str]()
        self.rounds_asked = 0
        self._terms = self._model = self._model_digest = self._request = b""
        self._started = time.monotonic()
        self._left_at: dict[str, float] = {}

    @contextmanager
    def attached(self, connection: Connection) -> Iterator[None]:
        name = connection.name
        if name in self.connections:  # usually a dead stream that has not timed out yet
            self.connections[name].dismissed.set()
        self.connections[name] = connection
        self.members.add(name)
        connection.sent_model = connection.presence.model_digest
        try:
            yield
        finally:
            if self.connections.get(name) is connection:
                del self.connections[name]
                self._left_at[name] = time.monotonic()

    def set_members(self, key_ids: dict[str, str]) -> None:
        """Close the stream of anyone who is not among them."""
        self.members = set(key_ids)
        for name, connection in self.connections.items():
            if key_ids.get(name) != connection.key_id:
                connection.dismissed.set()

    def seconds_away(self, name: str) -> float:
        if name in self.connections:
            return 0.0
        return time.monotonic() - self._left_at.get(name, self._started)

    def has_model(self, connection: Connection) -> bool:
        return bool(self._model) and connection.presence.model_digest == self._model_digest

    def offer_terms(self, terms: Terms) -> None:
        self._terms = CoordinatorMessage(terms=terms).SerializeToString()
        self._wake_all()

    def offer_model(self, model: Model) -> None:
        self.model_version = model.version
        self._model_digest = digest(model.SerializeToString())
        self._model = CoordinatorMessage(model=model).SerializeToString()
        self._wake_all()

    @contextmanager
    def asking(self, current: Round) -> Iterator[None]:
        self.round = current
        self.rounds_asked += 1
        self._request = CoordinatorMessage(request=current.common).SerializeToString()
        self.round_complete.clear()
        self._wake_all()
        try:
            yield
        finally:
            self.round, self._request = None, b""

    def receive(self, connection: Connection, message: MemberMessage) -> None:
        if message.HasField("presence"):
            connection.presence = message.presence
        elif self.round is not None:
            self.round.receive(connection.name, message.reply)
            if not self.round.waiting:
                self.round_complete.set()

    def next_message(self, connection: Connection) -> tuple[bytes, ...]:
        """The parts of one CoordinatorMessage that the connection lacks, or nothing."""
        if connection.renewal:
            certificate, connection.renewal = connection.renewal, b""
            return (CoordinatorMessage(certificate=certificate).SerializeToString(),)
        if connection.sent_terms != self._terms:
            connection.sent_terms = self._terms
            return (self._terms,)
        if self._model and connection.sent_model != self._model_digest:
            connection.sent_model = self._model_digest
            return (self._model,)
        awaited = self.round is not None and connection.name in self.round.waiting
        if self.round is None or not awaited or connection.sent_round == self.rounds_asked:
            return ()
        connection.sent_round = self.rounds_asked
        personal = self.round.personal(connection.name)
        if not personal.HasField("question"):
            return (self._request,)
        return self._request, CoordinatorMessage(request=personal).SerializeToString()

    def _wake_all(self) -> None:
        for connection in self.connections.values():
            connection.wake.set()

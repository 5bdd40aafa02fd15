"""The coordinator's side of a masked sum, one trip at a time. No I/O."""

from abc import ABC, abstractmethod

import numpy as np

from smallpool_shared.arrays import Words
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.graph import Graph
from smallpool_shared.masks.keys import check_key, roster_id
from smallpool_shared.trust.certificates import Untrusted
from smallpool_shared.wire.messages import peer_text
from smallpool_shared.wire.rounds_pb2 import (
    Introduction,
    Place,
    Question,
    Reply,
    Request,
    Roster,
    SignedKey,
)


class Round(ABC):
    """
    One trip to a roster. Each member is sent `common` merged with `personal(name)`. Protobuf
    merges messages that are laid end to end, so a large query is serialised only once.
    """

    def __init__(self, names: tuple[str, ...], common: Request) -> None:
        self.names = names
        self.common = common
        self.waiting = set(names)
        self.refusals: dict[str, str] = {}

    def personal(self, name: str) -> Request:
        return Request()

    def request(self, name: str) -> bytes:
        """One member's whole Request."""
        return self.common.SerializeToString() + self.personal(name).SerializeToString()

    def receive(self, name: str, reply: Reply) -> bool:
        """False, with no effect, for a reply that is late, repeated or not asked for."""
        if name not in self.waiting or reply.place != self.common.place:
            return False
        if reply.HasField("refusal"):
            self.refusals[name] = peer_text(reply.refusal)
        elif not self._accept(name, reply):
            return False
        self.waiting.remove(name)
        return True

    @abstractmethod
    def _accept(self, name: str, reply: Reply) -> bool: ...


class KeyRound(Round):
    """Gathers a fresh signed key from each member of a new roster."""

    def __init__(self, place: Place, names: tuple[str, ...], authority: bytes) -> None:
        super().__init__(names, Request(place=place, roster=Roster(names=names)))
        self._authority = authority
        self._roster = roster_id(place, self.common.roster)
        self._keys: dict[str, SignedKey] = {}

    def introductions(self) -> "Introductions":
        return Introductions({name: self._keys[name] for name in self.names})

    def _accept(self, name: str, reply: Reply) -> bool:
        if not reply.HasField("key"):
            return False
        try:
            # Members check this too, but there a bad key would cost its neighbours their places.
            check_key(reply.key, name, self._roster, self._authority)
            self._keys[name] = reply.key
        except Untrusted as error:
            self.refusals[name] = str(error)
        return True


class Introductions:
    def __init__(self, keys: dict[str, SignedKey]) -> None:
        self._keys = list(keys.values())
        self._index = {name: index for index, name in enumerate(keys)}
        self._public = [key.public_key for key in self._keys]
        self._graph = Graph(self._public)

    def of(self, name: str) -> Introduction:
        neighbours = [self._keys[other] for other in self._graph.neighbours(self._index[name])]
        return Introduction(public_keys=self._public, neighbours=neighbours)


class SumRound(Round):
    """Adds masked answers as they arrive, and keeps none of them."""

    def __init__(
        self,
        place: Place,
        names: tuple[str, ...],
        query: bytes,
        size: int,
        introductions: Introductions | None,
    ) -> None:
        super().__init__(names, Request(place=place, question=Question(query=query)))
        self._introductions = introductions
        self._sum = np.zeros(size + 1, np.uint64)

    def personal(self, name: str) -> Request:
        if self._introductions is None:
            return Request()
        return Request(question=Question(introduction=self._introductions.of(name)))

    def total(self) -> Words:
        if self.waiting or self.refusals or self._sum[-1] != len(self.names):
            raise SmallpoolError(
                "The masks did not cancel, so the total was thrown away. A member's program is "
                "faulty. Train again, and if this repeats, have members upgrade smallpool."
            )
        return self._sum[:-1]

    def _accept(self, name: str, reply: Reply) -> bool:
        if not reply.HasField("masked"):
            return False
        masked = reply.masked
        if len(masked) == self._sum.nbytes:
            self._sum += np.frombuffer(masked, "<u8")
        else:
            self.refusals[name] = "its answer had the wrong length"
        return True

"""Members that send a fixed vector under real masks, with no transport."""

from functools import cache
from typing import ClassVar

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.masker import Masker
from smallpool_shared.sums.fixed_point import to_words
from smallpool_shared.sums.query import Query
from smallpool_shared.trust.certificates import MEMBER_LIFE, Authority
from smallpool_shared.wire.rounds_pb2 import Reply, Request

AUTHORITY = Authority.create()


class AddUp(Query):
    kind: ClassVar[str] = "add up"
    purpose: ClassVar[str] = "A test's vector"

    length: int

    def shapes(self):
        return {"values": (self.length,)}

    def answer(self, work):
        raise NotImplementedError


def add_up(length, rounds=1):
    totals = []
    for _ in range(rounds):
        totals.append((yield AddUp(length=length)))
    return totals


@cache
def identity_of(name):
    return AUTHORITY.new_identity("member", MEMBER_LIFE, name)


class Party:
    """Its masker is rebuilt from bytes for every message, as in a process per message."""

    def __init__(self, name, values, identity=None):
        self.name, self.values, self.saved = name, values, b""
        self.identity = identity or identity_of(name)

    def reply(self, content):
        request, masker = Request.FromString(content), Masker(self.name, self.identity, self.saved)
        place, question = request.place, request.question
        try:
            if request.HasField("roster"):
                reply = Reply(place=place, key=masker.join_roster(place, request.roster))
            else:
                masker.prepare(place, question.introduction)
                words = to_words(self.values, AddUp.bits, len(masker.roster))
                reply = Reply(place=place, masked=masker.mask(place, question.query, words))
        except SmallpoolError as error:
            reply = Reply(place=place, refusal=str(error))
        self.saved = masker.to_bytes()
        return reply


def ask_all(current, parties, silent=()):
    """Carry one round. Returns the replies, by name."""
    names = [name for name in current.names if name not in silent]
    replies = {name: parties[name].reply(current.request(name)) for name in names}
    for name, reply in replies.items():
        assert current.receive(name, reply)
    return replies

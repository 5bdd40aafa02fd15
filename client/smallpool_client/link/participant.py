"""A member's reply to each request: its rules, then its masks. No I/O, and no transport."""

from smallpool_client.answering.member import Member
from smallpool_client.home.ledger import Disclosure
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.masker import Masker
from smallpool_shared.queries.registry import parse_query
from smallpool_shared.sums.ask import Ask
from smallpool_shared.wire.messages import ProtocolError, peer_text
from smallpool_shared.wire.rounds_pb2 import Reply, Request


def respond(request: Request, member: Member, masker: Masker) -> tuple[Reply, Disclosure | None]:
    """Store `member.changes()`, `masker.to_bytes()` and the disclosure before the reply leaves."""
    place, purpose = request.place, "A request that was not understood"
    try:
        if request.HasField("roster"):
            purpose = "A key for masks"
            return Reply(place=place, key=masker.join_roster(place, request.roster)), None
        if not request.HasField("question"):
            raise ProtocolError("the request is of an unknown kind; upgrade smallpool")
        content = request.question.query
        query = parse_query(content)
        purpose = query.purpose
        # Before the member computes, so that a bad introduction costs no privacy budget.
        masker.prepare(place, request.question.introduction)
        ask = Ask(place.run, place.step, place.attempt, masker.roster, query, masker.public_key)
        words = member.answer(ask)
        masked, refusal = masker.mask(place, content, words), ""
        reply = Reply(place=place, masked=masked)
    except SmallpoolError as error:
        masked, refusal = b"", peer_text(str(error))
        reply = Reply(place=place, refusal=refusal)
    roster = masker.roster if request.HasField("question") else ()
    run = peer_text(place.run, 100)
    return reply, Disclosure(run, place.step, place.attempt, purpose, len(masked), roster, refusal)

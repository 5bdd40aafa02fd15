from contextlib import suppress
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool_client.answering.member import Member
from smallpool_client.link.participant import respond
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.training.program import train
from smallpool_server.training.run import Run
from smallpool_shared.masks.masker import Masker
from smallpool_shared.settings import Settings
from smallpool_shared.wire.messages import ProtocolError, parse
from smallpool_shared.wire.rounds_pb2 import Request
from tests.support.fuzz import mutated, mutations
from tests.support.masked import AUTHORITY, identity_of
from tests.support.members import NO_NOISE, network, rows_for, schema_for

SCHEMA = schema_for()


@cache
def transcript():
    """Each request that 'b0' got in a real run, with its member and mask state just before."""
    members, seen, stored = network(SCHEMA, 3), [], {}
    maskers = {name: Masker(name, identity_of(name)) for name in members}
    run = Run(train(SCHEMA, Settings(model="linear", epsilon=None), 3))
    masked = MaskedRun(run, "run", members, AUTHORITY.certificate)
    while masked.round is not None:
        stored = {k: v for k, v in (stored | members["b0"].changes()).items() if v}
        seen.append((masked.round.request("b0"), stored, maskers["b0"].to_bytes()))
        for name in members:
            request = parse(Request, masked.round.request(name))
            masked.round.receive(name, respond(request, members[name], maskers[name])[0])
        masked.close_round()
    return seen


def answer(content, stored, saved):
    member = Member(SCHEMA, rows_for(SCHEMA, 60, [0, 0]), NO_NOISE, stored=stored)
    return respond(parse(Request, content), member, Masker("b0", identity_of("b0"), saved))


def test_each_answer_is_in_the_ledger_with_its_size_and_roster():
    for step, entry in enumerate(transcript()[1:]):
        reply, disclosure = answer(*entry)
        assert (disclosure.step, disclosure.roster) == (step, ("b0", "b1", "b2"))
        assert disclosure.bytes == len(reply.masked) > 0 and not disclosure.refusal


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, 100), mutations)
def test_a_damaged_request_gets_an_answer_or_a_reason(which, edits):
    content, *state = transcript()[which % len(transcript())]
    with suppress(ProtocolError):
        assert answer(mutated(content, edits), *state)[0].WhichOneof("body")

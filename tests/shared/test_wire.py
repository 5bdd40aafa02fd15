import base64
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.trust.certificates import new_key, requested_key, signing_request
from smallpool_shared.trust.invites import Invite
from smallpool_shared.wire import service_pb2 as pb
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import CHUNK_BYTES, Assembler, digest, parse, split
from tests.support.fuzz import mutated, mutations
from tests.support.masked import AUTHORITY

seeded = settings(max_examples=200, derandomize=True, deadline=None)
INVITE = Invite(Address("pool.example.org", 7443), AUTHORITY.new_identity("invite", timedelta(1)))
CODE = INVITE.to_code()


def test_a_code_survives_being_wrapped_in_an_email():
    wrapped = "\r\n ".join(CODE[k : k + 72] for k in range(0, len(CODE), 72))
    assert Invite.from_code(f" {wrapped}\n").to_code() == CODE


@seeded
@given(st.text() | st.integers(0, len(CODE) - 2).map(lambda end: CODE[:end]))
def test_any_other_text_is_no_invite(text):
    with pytest.raises(SmallpoolError, match="not a whole invite code"):
        Invite.from_code(text)


@seeded
@given(mutations)
@pytest.mark.filterwarnings("ignore")
def test_any_bytes_behind_a_right_checksum_give_an_invite_or_a_clean_error(edits):
    body = mutated(base64.urlsafe_b64decode(CODE[4:] + "==")[:-4], edits)
    with suppress(SmallpoolError):
        code = base64.urlsafe_b64encode(body + digest(body)[:4]).decode()
        assert Invite.from_code(code).ticket.certificate == INVITE.ticket.certificate


@seeded
@given(mutations)
def test_a_damaged_signing_request_never_gives_another_key(edits):
    key = new_key()
    with suppress(SmallpoolError):
        assert requested_key(mutated(signing_request(key), edits)) == key.public_key()


@seeded
@given(st.binary(max_size=200), st.sampled_from([pb.MemberMessage, pb.CoordinatorMessage]))
def test_any_bytes_give_a_message_or_a_clean_error(data, kind):
    with suppress(SmallpoolError):
        assert isinstance(parse(kind, data), kind)


@pytest.mark.parametrize("sizes", [(1,), (CHUNK_BYTES,), (CHUNK_BYTES + 1, 0, 7), (10**6, 10**6)])
def test_chunks_come_back_whole(sizes):
    parts, assembler = [bytes([k + 1]) * size for k, size in enumerate(sizes)], Assembler(2**21)
    for _ in range(2):
        *pieces, whole = [assembler.add(chunk) for chunk in split(*parts)]
        assert not any(pieces) and whole == b"".join(parts)


@pytest.mark.parametrize(
    "chunks", [[(101, b"x")], [(2, b"xyz")], [(0, b"")], [(5, b"")], [(4, b"xy"), (5, b"xy")]]
)
def test_oversized_and_crooked_chunks_are_refused(chunks):
    assembler = Assembler(100)
    with pytest.raises(SmallpoolError):
        for size, data in chunks:
            assembler.add(pb.Chunk(total_size=size, data=data))


@pytest.mark.parametrize("text", ["", "host", ":80", "host:0", "host:70000", "unix:/x:1", "a b:1"])
def test_a_bad_address_is_named(text):
    with pytest.raises(SmallpoolError, match="HOST:PORT"):
        Address.parse(text)


def test_loopback_addresses_are_known():
    texts = ["127.0.0.1:1", "[::1]:1", "localhost:1", "pool.example.org:1", "0.0.0.0:1"]
    assert [Address.parse(text).is_loopback for text in texts] == [True] * 3 + [False] * 2

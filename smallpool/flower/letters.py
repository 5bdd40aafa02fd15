"""
What Flower carries. No I/O.

A gRPC stream starts with mutual TLS and then carries CoordinatorMessages and MemberMessages.
Here a Challenge and a Proof stand in for the first, and Letters hold the very same messages.
"""

from typing import ClassVar, Literal

from pydantic import Field

from smallpool_shared.errors import Refusal
from smallpool_shared.host.channels import PROTOCOL
from smallpool_shared.masks.keys import KEY_BYTES, check_key, sign_key
from smallpool_shared.trust.certificates import Holder, Identity, check_certificate
from smallpool_shared.wire.messages import digest, parse
from smallpool_shared.wire.records import Record
from smallpool_shared.wire.rounds_pb2 import SignedKey
from smallpool_shared.wire.service_pb2 import Presence

Action = Literal["greet", "read"]

# Signed in place of a roster's id, so that a proof never passes for a mask key.
_PURPOSE = digest(b"smallpool flower greeting")


class Challenge(Record):
    kind: ClassVar[str] = "challenge"

    protocol: int
    authority: bytes
    nonce: bytes = Field(min_length=KEY_BYTES, max_length=KEY_BYTES)

    def sign(self, name: str, identity: Identity) -> bytes:
        return sign_key(self.nonce, name, _PURPOSE, identity).SerializeToString()

    def check(self, proof: "Proof") -> Holder:
        """Raise Untrusted unless the member that `proof` names has signed this very challenge."""
        signed = parse(SignedKey, proof.signed)
        signed.public_key = self.nonce
        check_key(signed, proof.name, _PURPOSE, self.authority)
        return check_certificate(signed.certificate, self.authority)


class Proof(Record):
    """`presence` is a Presence message."""

    kind: ClassVar[str] = "proof"

    name: str
    signed: bytes
    presence: bytes


class Letter(Record):
    """CoordinatorMessages on the way to a node, and MemberMessages on the way back."""

    kind: ClassVar[str] = "letter"

    messages: tuple[bytes, ...]


def prove(data: bytes, name: str, identity: Identity, presence: Presence) -> bytes:
    """A Proof of who a member is, in answer to a Challenge."""
    challenge = Challenge.from_bytes(data)
    if challenge.protocol != PROTOCOL:
        raise Refusal(
            f"The node speaks protocol {PROTOCOL}, and the coordinator speaks protocol "
            f"{challenge.protocol}. Upgrade smallpool on whichever side is older."
        )
    if challenge.authority != identity.authority:
        raise Refusal("The node is a member of another network.")
    signed = challenge.sign(name, identity)
    return Proof(name=name, signed=signed, presence=presence.SerializeToString()).to_bytes()

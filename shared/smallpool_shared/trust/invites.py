"""Invite codes. A code pins the network's authority and lets its holder past TLS, once."""

import base64
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.trust.certificates import (
    Identity,
    check_certificate,
    key_from_bytes,
    key_id,
    key_to_bytes,
)
from smallpool_shared.wire import invite_pb2 as pb
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import digest, parse

# A ticket outlives its invite, so that a late caller is told why in words, not by a TLS failure.
TICKET_GRACE = timedelta(days=30)
_PREFIX = "sp1_"
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Invite:
    address: Address
    ticket: Identity

    def to_code(self) -> str:
        body = pb.Invite(
            address=str(self.address),
            authority=self.ticket.authority,
            ticket=self.ticket.certificate,
            ticket_key=key_to_bytes(self.ticket.key),
        ).SerializeToString()
        encoded = base64.urlsafe_b64encode(body + digest(body)[:_CHECKSUM_BYTES])
        return _PREFIX + encoded.decode().rstrip("=")

    @classmethod
    def from_code(cls, code: str) -> Self:
        """Spaces and line breaks, which mail programs add, are ignored."""
        try:
            return cls._decode("".join(code.split()))
        except ValueError:
            raise SmallpoolError(
                f"This is not a whole invite code. Copy all of it, from '{_PREFIX}' to the end, "
                "or ask the network's operator for a new one."
            ) from None

    @classmethod
    def _decode(cls, code: str) -> Self:
        data = base64.urlsafe_b64decode(code.removeprefix(_PREFIX) + "==")
        body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
        if checksum != digest(body)[:_CHECKSUM_BYTES]:
            raise ValueError("wrong checksum")
        message = parse(pb.Invite, body)
        key = key_from_bytes(message.ticket_key)
        holder = check_certificate(message.ticket, message.authority)
        if key_id(holder.key) != key_id(key.public_key()):
            raise ValueError("the key is not the ticket's")
        return cls(Address.parse(message.address), Identity(key, message.ticket, message.authority))

"""A member's key for one roster, signed with its long-lived key."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from smallpool_shared.trust.certificates import Identity, Untrusted, check_certificate
from smallpool_shared.wire.messages import digest
from smallpool_shared.wire.rounds_pb2 import Place, Roster, SignedKey

KEY_BYTES = 32
_ECDSA = ec.ECDSA(hashes.SHA256())


def place_id(place: Place) -> bytes:
    return digest(place.run.encode(), b"%d" % place.step, b"%d" % place.attempt)


def roster_id(formed: Place, roster: Roster) -> bytes:
    return digest(b"smallpool roster", place_id(formed), *(name.encode() for name in roster.names))


def sign_key(public_key: bytes, name: str, roster: bytes, identity: Identity) -> SignedKey:
    signature = identity.key.sign(digest(roster, name.encode(), public_key), _ECDSA)
    return SignedKey(public_key=public_key, signature=signature, certificate=identity.certificate)


def check_key(key: SignedKey, name: str, roster: bytes, authority: bytes) -> None:
    """Raise Untrusted unless the member `name` of this network made the key for this roster."""
    holder = check_certificate(key.certificate, authority)
    if not holder.is_member(name) or len(key.public_key) != KEY_BYTES:
        raise Untrusted("a key does not belong to the member that it is listed for")
    try:
        holder.key.verify(key.signature, digest(roster, name.encode(), key.public_key), _ECDSA)
    except InvalidSignature:
        raise Untrusted("a key was not signed for this roster") from None

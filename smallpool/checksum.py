"""Models and priors travel as files, and one changed byte in an array would still parse."""

from hashlib import sha256

from smallpool_shared.errors import SmallpoolError

_LENGTH = sha256().digest_size


def with_checksum(data: bytes) -> bytes:
    return data + sha256(data).digest()


def without_checksum(content: bytes, kind: str) -> bytes:
    """Finds accidents only: whoever edits a file can also redo its checksum."""
    data = content[:-_LENGTH]
    if sha256(data).digest() != content[-_LENGTH:]:
        raise SmallpoolError(f"This is not a smallpool {kind}, or it is damaged.")
    return data

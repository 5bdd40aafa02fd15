"""Parsing a peer's bytes, and cutting large messages into chunks."""

import hashlib
from collections.abc import Iterator
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.service_pb2 import Chunk
from smallpool_shared.wording import printable

CHUNK_BYTES = 2**18
MAX_FROM_COORDINATOR = 128 * 2**20
MAX_FROM_MEMBER = 33 * 2**20  # the largest answer, 4M words, and its envelope

_M = TypeVar("_M", bound=Message)


class ProtocolError(SmallpoolError):
    """The peer sent something that the protocol does not allow."""


def parse(kind: type[_M], data: bytes) -> _M:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise ProtocolError(f"a {kind.__name__} message is damaged") from None


def digest(*parts: bytes) -> bytes:
    """SHA-256 of a sequence. Lengths are hashed too, so different sequences never run together."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(len(part).to_bytes(8, "big"))
        hashed.update(part)
    return hashed.digest()


def split(*parts: bytes) -> Iterator[Chunk]:
    """Chunks of the parts laid end to end, without ever joining them in memory."""
    total = sum(map(len, parts))
    for part in parts:
        for start in range(0, len(part), CHUNK_BYTES):
            yield Chunk(total_size=total, data=part[start : start + CHUNK_BYTES])


class Assembler:
    """Puts chunks back together, holding at most `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._size = 0

    def add(self, chunk: Chunk) -> bytes | None:
        """The whole message, once this chunk completes it."""
        if chunk.total_size > self._limit:
            raise ProtocolError(
                f"a message of {chunk.total_size:,} bytes is over the limit of {self._limit:,}"
            )
        if not self._buffer:
            self._size = chunk.total_size
        data = chunk.data
        if chunk.total_size != self._size or not 0 < len(data) <= self._size - len(self._buffer):
            raise ProtocolError("a chunk does not fit its message")
        self._buffer += data
        if len(self._buffer) < self._size:
            return None
        whole, self._buffer = bytes(self._buffer), bytearray()
        return whole


def peer_text(text: str, limit: int = 500) -> str:
    """A peer's words, made safe for one line of a terminal or a log."""
    return printable(text[:limit])

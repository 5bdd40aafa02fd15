"""A member's side on Flower. Messages go to the same handler as those of `client run`."""

import asyncio
from contextlib import closing
from pathlib import Path

from smallpool.flower.letters import Letter, prove
from smallpool_client.daemon.daemon import Daemon
from smallpool_client.home.home import Home
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.service_pb2 import CoordinatorMessage, MemberMessage


def greet(folder: Path, data: bytes) -> bytes:
    """A Proof of who this member is, in answer to a Challenge."""
    with closing(Home(folder)) as home:
        return prove(data, home.name, home.identity(), home.presence())


def read(folder: Path, data: bytes) -> bytes:
    """A Letter of replies and the member's presence, in answer to a Letter."""
    messages = [parse(CoordinatorMessage, one) for one in Letter.from_bytes(data).messages]
    with closing(Home(folder)) as home:
        replies = [*asyncio.run(_handle(home, messages)), MemberMessage(presence=home.presence())]
    return Letter(messages=tuple(reply.SerializeToString() for reply in replies)).to_bytes()


async def _handle(home: Home, messages: list[CoordinatorMessage]) -> list[MemberMessage]:
    """
    A model is stored, and adapted when the business next predicts: the reply would wait for that
    here, and how long it takes depends on the rows.
    """
    daemon = Daemon(home)
    try:
        replies = [await daemon.handle(message) for message in messages]
    finally:
        await daemon.worker.close()
    return [MemberMessage(reply=reply) for reply in replies if reply is not None]

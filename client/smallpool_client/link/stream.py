"""The stream that a member holds open to the coordinator."""

import asyncio
from collections.abc import Awaitable, Callable

import grpc

from smallpool_client.link.calls import dial
from smallpool_shared.host.channels import call_metadata
from smallpool_shared.host.service import until_first_ends
from smallpool_shared.trust.certificates import Identity
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import MAX_FROM_COORDINATOR, Assembler, parse, split
from smallpool_shared.wire.rounds_pb2 import Reply
from smallpool_shared.wire.service_pb2 import Chunk, CoordinatorMessage, MemberMessage, Presence

Handler = Callable[[CoordinatorMessage], Awaitable[Reply | None]]
_Call = grpc.aio.StreamStreamCall[Chunk, Chunk]


class Stream:
    """Messages are handled one at a time, in order. `presence` is sent whenever it differs."""

    def __init__(self, handle: Handler, presence: Callable[[], Presence]) -> None:
        self._handle = handle
        self._presence = presence
        self._look_again = asyncio.Event()
        self._writing = asyncio.Lock()

    def presence_may_have_changed(self) -> None:
        self._look_again.set()

    async def hold(self, address: Address, identity: Identity) -> None:
        """Returns when the coordinator ends the stream, and raises when it breaks."""
        async with dial(address, identity) as stub:
            call = stub.Attend(metadata=call_metadata())
            await until_first_ends(self._listen(call), self._report(call))

    async def _listen(self, call: _Call) -> None:
        assembler = Assembler(MAX_FROM_COORDINATOR)
        async for chunk in call:
            if (whole := assembler.add(chunk)) is not None:
                reply = await self._handle(parse(CoordinatorMessage, whole))
                if reply is not None:
                    await self._send(call, MemberMessage(reply=reply))

    async def _report(self, call: _Call) -> None:
        sent = None
        while True:
            self._look_again.clear()
            if (presence := self._presence()) != sent:
                await self._send(call, MemberMessage(presence=presence))
                sent = presence
            await self._look_again.wait()

    async def _send(self, call: _Call, message: MemberMessage) -> None:
        async with self._writing:
            try:
                for chunk in split(message.SerializeToString()):
                    await call.write(chunk)
            except (asyncio.InvalidStateError, grpc.RpcError):
                pass  # the call is over, and reading from it tells why

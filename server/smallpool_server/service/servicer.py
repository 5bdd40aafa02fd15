"""The gRPC calls: who may make each, and the stream that a member holds."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc

from smallpool_server.operator.network import Network
from smallpool_server.rounds.hub import Connection, Hub
from smallpool_server.service.allowance import Allowance
from smallpool_server.store.members import NotAllowed
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.channels import PROTOCOL, PROTOCOL_KEY
from smallpool_shared.host.database import StorageError
from smallpool_shared.host.service import log, until_first_ends
from smallpool_shared.trust.certificates import (
    MEMBER_LIFE,
    Holder,
    Role,
    check_certificate,
    key_id,
    requested_key,
)
from smallpool_shared.wire import service_pb2 as pb
from smallpool_shared.wire.messages import (
    MAX_FROM_MEMBER,
    Assembler,
    ProtocolError,
    parse,
    peer_text,
    split,
)
from smallpool_shared.wire.service_pb2_grpc import CoordinatorServicer

Context = grpc.aio.ServicerContext[Any, Any]
_CHUNK_SECONDS = 120
_ARRIVING_BYTES = 4 * MAX_FROM_MEMBER


class Servicer(CoordinatorServicer):
    def __init__(self, network: Network, hub: Hub) -> None:
        self._network = network
        self._hub = hub
        self._allowance = Allowance(_ARRIVING_BYTES)

    async def Describe(self, request: pb.JoinRequest, context: Context) -> pb.Offer:
        async with self._caller(context, "invite") as ticket:
            key = requested_key(request.signing_request)
            name = self._network.members.invited_name(key_id(ticket.key), key_id(key))
            return pb.Offer(name=name, terms=self._network.config().terms())

    async def Join(self, request: pb.JoinRequest, context: Context) -> pb.Membership:
        async with self._caller(context, "invite") as ticket:
            key, versions = requested_key(request.signing_request), self._network.versions
            name = self._network.members.admit(key_id(ticket.key), key_id(key))
            log("member joined", member=name)
            return pb.Membership(
                certificate=self._network.authority.issue("member", key, MEMBER_LIFE, name),
                model=versions.message(versions.current) if versions.current else None,
            )

    async def Leave(self, request: pb.LeaveRequest, context: Context) -> pb.LeaveResponse:
        async with self._caller(context, "member") as holder:
            name = self._network.members.name_of(key_id(holder.key))
            self._network.members.remove(name, "left")
            log("member left", member=name)
            return pb.LeaveResponse()

    # The stubs know only the generator form; reading and writing the context is the other.
    async def Attend(  # type: ignore[override]
        self, request_iterator: AsyncIterator[pb.Chunk], context: Context
    ) -> None:
        async with self._caller(context, "member") as holder:
            name = self._network.members.name_of(key_id(holder.key))
            first = await self._read(name, context)
            if first is None or not first.HasField("presence"):
                raise ProtocolError("a member must begin with its presence")
            connection = Connection(name, holder, first.presence)
            log("member connected", member=name)
            try:
                with self._hub.attached(connection):
                    await until_first_ends(
                        self._listen(connection, context),
                        self._speak(connection, context),
                        connection.dismissed.wait(),
                    )
            finally:
                log("member disconnected", member=name)
            self._network.members.name_of(key_id(holder.key))  # says so, if it was revoked

    async def _listen(self, connection: Connection, context: Context) -> None:
        while (message := await self._read(connection.name, context)) is not None:
            self._hub.receive(connection, message)
            del message  # or every idle stream would hold its last answer

    async def _speak(self, connection: Connection, context: Context) -> None:
        while True:
            connection.wake.clear()
            while parts := self._hub.next_message(connection):
                self._hub.bytes_sent[connection.name] += sum(map(len, parts))
                for chunk in split(*parts):
                    try:
                        await context.write(chunk)
                    except grpc.aio.BaseError:  # the member hung up
                        return
            await connection.wake.wait()

    async def _read(self, name: str, context: Context) -> pb.MemberMessage | None:
        """The next whole message, or None at the end of the stream."""
        assembler = Assembler(MAX_FROM_MEMBER)
        if not isinstance(chunk := await context.read(), pb.Chunk):
            return None
        if (whole := assembler.add(chunk)) is None:
            async with self._allowance.of(chunk.total_size):
                while whole is None:
                    try:
                        async with asyncio.timeout(_CHUNK_SECONDS):
                            chunk = await context.read()
                    except TimeoutError:  # it would hold the allowance for ever
                        raise ProtocolError("a message stopped part of the way") from None
                    if not isinstance(chunk, pb.Chunk):
                        return None
                    whole = assembler.add(chunk)
        self._hub.bytes_received[name] += len(whole)
        return parse(pb.MemberMessage, whole)

    @asynccontextmanager
    async def _caller(self, context: Context, role: Role) -> AsyncIterator[Holder]:
        """Check the caller, and turn our errors into the call's status."""
        theirs = dict(context.invocation_metadata() or ()).get(PROTOCOL_KEY, "unknown")
        if theirs != str(PROTOCOL):
            is_older = theirs in [str(earlier) for earlier in range(PROTOCOL)]
            await context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"This business speaks protocol {peer_text(str(theirs), 20)}, and the coordinator "
                f"speaks protocol {PROTOCOL}. Upgrade smallpool "
                + ("at this business." if is_older else "on whichever side is older."),
            )
        try:
            (pem,) = context.auth_context()["x509_pem_cert"]
            authority = self._network.authority.certificate
            holder = check_certificate(ssl.PEM_cert_to_DER_cert(pem.decode()), authority)
            if holder.role != role:
                raise NotAllowed(f"This call needs the certificate of a network's {role}.")
            yield holder
        except SmallpoolError as error:
            log("call refused", logging.WARNING, reason=str(error))
            if isinstance(error, StorageError):
                await context.abort(grpc.StatusCode.UNAVAILABLE, "The coordinator cannot store.")
            denied = isinstance(error, NotAllowed)
            codes = grpc.StatusCode
            await context.abort(
                codes.PERMISSION_DENIED if denied else codes.INVALID_ARGUMENT, str(error)
            )

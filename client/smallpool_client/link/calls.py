"""Single calls to the coordinator, and its failures in plain words."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import grpc

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.channels import call_metadata, open_channel
from smallpool_shared.trust.certificates import Identity, check_certificate
from smallpool_shared.wire import service_pb2 as pb
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import peer_text
from smallpool_shared.wire.service_pb2_grpc import CoordinatorStub

_STARTUP_SECONDS = 6.0
_CALL_SECONDS = 120.0
_CODES = grpc.StatusCode


class TurnedAway(SmallpoolError):
    """The coordinator will not have us, so trying again soon cannot help."""


class Unreachable(SmallpoolError):
    """The coordinator could not be reached, or the connection broke."""


@asynccontextmanager
async def dial(
    address: Address, identity: Identity, patience: float = 0
) -> AsyncIterator[CoordinatorStub]:
    """Waits up to `patience` seconds for a coordinator that is only just starting."""
    holder = check_certificate(identity.certificate, identity.authority)
    if holder.expires < datetime.now(UTC):
        raise TurnedAway(
            f"This {'invite' if holder.role == 'invite' else 'membership'} has expired, if this "
            "computer's clock is right. Ask the network's operator for a new invite."
        )
    async with open_channel(address, identity) as channel:
        if patience:
            ready = asyncio.ensure_future(channel.channel_ready())
            await asyncio.wait([ready], timeout=patience)
            ready.cancel()
        try:
            yield CoordinatorStub(channel)
        except grpc.aio.AioRpcError as error:
            raise _explain(error, address) from None


async def describe(address: Address, ticket: Identity, signing_request: bytes) -> pb.Offer:
    async with dial(address, ticket, _STARTUP_SECONDS) as stub:
        request = pb.JoinRequest(signing_request=signing_request)
        return await stub.Describe(request, timeout=_CALL_SECONDS, metadata=call_metadata())


async def enrol(address: Address, ticket: Identity, signing_request: bytes) -> pb.Membership:
    async with dial(address, ticket) as stub:
        request = pb.JoinRequest(signing_request=signing_request)
        return await stub.Join(request, timeout=_CALL_SECONDS, metadata=call_metadata())


async def leave(address: Address, identity: Identity) -> None:
    async with dial(address, identity) as stub:
        await stub.Leave(pb.LeaveRequest(), timeout=_CALL_SECONDS, metadata=call_metadata())


def _explain(error: grpc.aio.AioRpcError, address: Address) -> SmallpoolError:
    code, details = error.code(), peer_text(error.details() or "")
    if code in (_CODES.PERMISSION_DENIED, _CODES.FAILED_PRECONDITION):
        return TurnedAway(details)
    if code == _CODES.INVALID_ARGUMENT:
        return SmallpoolError(f"The coordinator refused a message: {details}.")
    if code == _CODES.UNIMPLEMENTED:
        return TurnedAway(
            "The coordinator speaks another protocol. Upgrade smallpool on whichever side is older."
        )
    if "handshake failed" in details and "SSL_ERROR_SSL" in details:
        return Unreachable(
            f"What answers at {address} is not this network's coordinator, so nothing was sent. "
            "Check the address, and this computer's clock."
        )
    return Unreachable(
        f"Cannot reach the coordinator at {address}. Check that `smallpool coordinator serve` is "
        "running there, and that this computer is online."
    )

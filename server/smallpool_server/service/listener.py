"""The listening port: the coordinator's service and the standard health service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from smallpool_server.operator.network import Network
from smallpool_server.rounds.hub import Hub
from smallpool_server.service.servicer import Servicer
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.channels import new_server, open_channel, server_credentials
from smallpool_shared.trust.certificates import AUTHORITY_LIFE
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.service_pb2_grpc import add_CoordinatorServicer_to_server

_SERVING = health_pb2.HealthCheckResponse.SERVING


def default_listen(public: Address) -> Address:
    """Behind NAT the public host is no local interface, so only loopback is bound by name."""
    return public if public.is_loopback else Address("[::]", public.port)


@asynccontextmanager
async def listening(network: Network, hub: Hub, address: Address) -> AsyncIterator[Address]:
    """Yields the address that was bound, which tells the port if 0 was asked for."""
    server, checks = new_server(), health.aio.HealthServicer()
    add_CoordinatorServicer_to_server(Servicer(network, hub), server)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await checks.set("smallpool.Coordinator", _SERVING)
    # Made at each start and never written down, so there is nothing to renew.
    identity = network.authority.new_identity("coordinator", AUTHORITY_LIFE)
    try:
        port = server.add_secure_port(str(address), server_credentials(identity))
    except RuntimeError:
        raise SmallpoolError(
            f"Cannot listen on {address}: the port is in use, or not ours to take. Stop the "
            "program that holds it, or choose another with --listen."
        ) from None
    await server.start()
    try:
        yield Address(address.host, port)
    finally:
        await checks.enter_graceful_shutdown()
        for connection in hub.connections.values():
            connection.dismissed.set()
        await server.stop(grace=2)


async def check_health(network: Network, address: Address) -> None:
    """Raise unless the health service at `address` says that it is serving."""
    identity = network.authority.new_identity("probe", timedelta(minutes=5))
    async with open_channel(address, identity) as channel:
        try:
            request = health_pb2.HealthCheckRequest()
            reply = await health_pb2_grpc.HealthStub(channel).Check(request, timeout=10)
            if reply.status == _SERVING:
                return
        except grpc.RpcError:
            pass
    raise SmallpoolError(
        f"The coordinator does not answer at {address}. Start `smallpool coordinator serve`."
    )

"""gRPC over mutual TLS."""

import os
import ssl

import grpc
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from smallpool_shared.trust.certificates import COORDINATOR_NAME, Identity
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import MAX_FROM_COORDINATOR

PROTOCOL = 2
PROTOCOL_KEY = "smallpool-protocol"

# gRPC would print a line of its own for every failed handshake. We report those in plain words.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

# Pings hold NAT mappings open and notice a peer that was unplugged.
_KEEPALIVE = (
    ("grpc.keepalive_time_ms", 30_000),
    # Despite its name, this bounds only bytes that TCP leaves unacknowledged, on Linux.
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def call_metadata() -> tuple[tuple[str, str], ...]:
    return ((PROTOCOL_KEY, str(PROTOCOL)),)


def open_channel(address: Address, identity: Identity) -> grpc.aio.Channel:
    authority, key, certificate = _pem(identity)
    return grpc.aio.secure_channel(
        f"dns:///{address}",
        grpc.ssl_channel_credentials(authority, key, certificate),
        (
            *_KEEPALIVE,
            ("grpc.ssl_target_name_override", COORDINATOR_NAME),
            ("grpc.enable_http_proxy", int(not address.is_loopback)),
            ("grpc.max_receive_message_length", MAX_FROM_COORDINATOR),
            # The caller has its own backoff; a shared pool would add gRPC's on top.
            ("grpc.use_local_subchannel_pool", 1),
        ),
    )


def new_server() -> grpc.aio.Server:
    return grpc.aio.server(
        options=(
            *_KEEPALIVE,
            ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ("grpc.max_receive_message_length", 2**20),
            # Otherwise a second coordinator would silently share the port.
            ("grpc.so_reuseport", 0),
        )
    )


def server_credentials(identity: Identity) -> grpc.ServerCredentials:
    authority, key, certificate = _pem(identity)
    return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)


def _pem(identity: Identity) -> tuple[bytes, bytes, bytes]:
    return (
        ssl.DER_cert_to_PEM_cert(identity.authority).encode(),
        identity.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        ssl.DER_cert_to_PEM_cert(identity.certificate).encode(),
    )

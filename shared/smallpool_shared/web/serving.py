"""Serving a page beside a running service, on its event loop."""

import asyncio
import logging
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log
from smallpool_shared.web.access import page_link, remember_port, remembered_port, serving_lock
from smallpool_shared.wire.address import Address


async def serve_page(app: ASGIApp, home: Path, listen: Address | None = None) -> None:
    """Run until cancelled. By default, on 127.0.0.1 and the port that this home had last time."""
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level=logging.CRITICAL,  # its lines would hold the token, or quote a customer's row
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    config.load()
    # `Server.serve` would take over the signals and wake ten times a second.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with _bind(home, listen) as listener:
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        remember_port(home, port)
        with serving_lock(home):
            await server.startup([listener])
            log("page ready", address=f"http://127.0.0.1:{port}")
            if sys.stdout and sys.stdout.isatty():  # a log file is no place for the token
                print(f"Open {page_link(home, 'smallpool')}", flush=True)
            try:
                await asyncio.Event().wait()
            finally:
                with suppress(TimeoutError):
                    await asyncio.wait_for(server.shutdown(), 2)


def _bind(home: Path, listen: Address | None) -> socket.socket:
    if listen is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", remembered_port(home)))
    host, port = (listen.host.strip("[]"), listen.port) if listen else ("127.0.0.1", 0)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SmallpoolError(
            f"Cannot serve the page on {host}:{port}: {cause}. "
            "Choose another port, or name none and a free one is used."
        ) from None

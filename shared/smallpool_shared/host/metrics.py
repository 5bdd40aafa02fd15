"""A Prometheus endpoint."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.address import Address


class _Live(Collector):
    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        return self._read()


@contextmanager
def serving_metrics(address: Address, read: Callable[[], Iterable[Metric]]) -> Iterator[None]:
    """`read` is called from another thread at each scrape."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Live(read))
    try:
        server, _ = start_http_server(address.port, address.host.strip("[]"), registry)
    except OSError as error:
        raise SmallpoolError(
            f"Cannot serve metrics on {address}: {error.strerror}. Choose another --metrics."
        ) from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()

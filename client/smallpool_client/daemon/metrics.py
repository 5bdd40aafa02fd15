"""The daemon's Prometheus metrics."""

import asyncio
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from smallpool_client.daemon.daemon import Daemon
from smallpool_shared.host.metrics import serving_metrics
from smallpool_shared.wire.address import Address


async def serve_metrics(address: Address, daemon: Daemon) -> None:
    with serving_metrics(address, lambda: _read(daemon)):
        await asyncio.Event().wait()


def _read(daemon: Daemon) -> Iterator[Metric]:
    home, ledger = daemon.home, daemon.home.ledger.summary()
    gauges = {
        "connected": ("1 while connected", daemon.connection == "connected"),
        "model_version": ("The model that predicts, or 0", home.facts.local_version or 0),
        "problems": ("Unusable data or model; see `client status`", len(home.problems())),
    }
    for name, (meaning, value) in gauges.items():
        yield GaugeMetricFamily(f"smallpool_client_{name}", meaning, value)
    counters = {
        "answers": "Queries answered",
        "refusals": "Queries refused",
        "bytes": "Masked bytes that have left",
    }
    for name, meaning in counters.items():
        yield CounterMetricFamily(f"smallpool_client_{name}", meaning, ledger[name])

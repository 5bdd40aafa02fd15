"""The coordinator's Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from smallpool_server.operator.network import Network
from smallpool_server.rounds.hub import Hub


def read_metrics(network: Network, hub: Hub) -> Iterator[Metric]:
    versions, runs = network.versions.all(), network.runs.latest(2)
    last = next((run for run in runs if run.ended_at is not None), None)
    gauges = {
        "members": ("Members of the network", len(hub.members)),
        "members_online": ("Members that are connected", len(hub.connections)),
        "model_version": ("The published model's number, or 0", hub.model_version),
        "last_published_timestamp_seconds": (
            "When the newest model was made, or 0",
            versions[0].published_at if versions else 0,
        ),
        "training": ("1 while a run is under way", any(run.ended_at is None for run in runs)),
        "last_run_failed": ("1 if the last run published nothing", bool(last and last.error)),
        "last_run_left_out": (
            "Members left out of the last run",
            len(last.left_out) if last else 0,
        ),
        "last_run_duration_seconds": (
            "From request to end",
            last.ended_at - last.requested_at if last and last.ended_at else 0,
        ),
    }
    for name, (meaning, value) in gauges.items():
        yield GaugeMetricFamily(f"smallpool_{name}", meaning, value)
    counters = {
        "rounds": ("Trips to the members", hub.rounds_asked),
        "sent_bytes": ("Bytes sent to members", hub.bytes_sent.copy().total()),
        "received_bytes": ("Bytes received from members", hub.bytes_received.copy().total()),
    }
    for name, (meaning, count) in counters.items():
        yield CounterMetricFamily(f"smallpool_{name}", meaning, count)

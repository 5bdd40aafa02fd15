"""A live network's costs: python -m benchmarks.unattended [crowd] [idle] [retraining]."""

import asyncio
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measure import show, synthetic
from smallpool.simulation.network import split_by_business
from smallpool.simulation.transports.grpc import attend, join
from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_server.operator.training import await_members, await_run
from smallpool_shared.host.service import until_first_ends
from smallpool_shared.wire.address import Address
from tests.support.live import COORDINATOR, LiveNetwork, free_port, until

WIDTHS = {"13 features": (6, 2), "85 features": (24, 20)}


@contextmanager
def live_network(*more: str, **shape: object) -> Iterator[LiveNetwork]:
    options = ("--model", "linear", "--no-retrain", "--deadline", 900, *more)
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveNetwork(Path(folder), *options, **shape) as live,
    ):
        yield live


def megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def train(live: LiveNetwork) -> int:
    run = await_run(live.network, live.network.runs.request("a benchmark"), lambda run: None)
    assert not run.left_out, run.left_out
    return run.step


def crowd() -> None:
    """A real `serve` process, and every client in this one with its own TLS connection."""
    rows = [
        [width, members, *asyncio.run(_crowd(members, *columns))]
        for width, columns in WIDTHS.items()
        for members in (15, 200)
    ]
    header = ["Model", "Clients", "Rounds", "kB up per client", "kB down per client"]
    show("Many live clients", [*header, "Coordinator peak MB", "Coordinator CPU-s"], rows)


async def _crowd(members: int, numbers: int, categories: int) -> list[object]:
    table = synthetic(members, 100, numbers, categories)
    schema, metrics = draft_schema(table, "y", "business"), f"127.0.0.1:{free_port()}"
    with live_network(schema=schema) as live:
        live.serve("--metrics", metrics)
        address, server, clients = Address.parse(live.address), live.processes[COORDINATOR], []
        for name, own in split_by_business(to_rows(table, schema), table["business"]).items():
            identity = await join(live.network.invite(name), address)
            clients.append(attend(address, name, identity, Member(schema, own)))
        before = cpu(server)
        await until_first_ends(asyncio.to_thread(train, live), *clients)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = direct.open(f"http://{metrics}").read().decode()
        totals = {m.name: m.samples[0].value for m in text_string_to_metric_families(text)}
        status = Path(f"/proc/{server.pid}/status").read_text()
        return [
            live.network.runs.latest(1)[0].step,
            *(
                round(totals[f"smallpool_{way}_bytes"] / members / 1e3)
                for way in ("received", "sent")
            ),
            round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6),
            cpu(server) - before,
        ]


def idle(seconds: int = 120) -> None:
    with live_network() as live:
        train(live.launch())
        watched = {"coordinator": live.processes[COORDINATOR], "client": live.processes["shop 01"]}
        time.sleep(5)
        until(lambda: not watched["client"].children(), pause=1)
        before = {name: cpu(process) for name, process in watched.items()}
        time.sleep(seconds)
        rows = [
            [name, round(megabytes(one)), 100 * (cpu(one) - before[name]) / seconds]
            for name, one in watched.items()
        ]
    show(f"Idle for {seconds} s after a training", ["Process", "MB", "% of a core"], rows)


def retraining(times: int = 100) -> None:
    with live_network("--no-epsilon") as live:
        live.launch()
        server, daemon = live.processes[COORDINATOR], live.processes["shop 01"]
        rows, daemon_costs = [], []
        for version in range(1, times + 1):
            before, rounds = cpu(daemon), train(live)
            await_members(live.network, version, lambda done, total: None)
            daemon_costs.append((cpu(daemon) - before) / rounds)
            if version in (1, 10, times // 2, times):
                processes = (server, daemon, *daemon.children())
                rows.append([version, *(f"{megabytes(one):.1f}" for one in processes)])
    show("Memory in MB", ["Trainings", "Coordinator", "Daemon", "Worker"], rows)
    print(f"The daemon spends {1e3 * statistics.mean(daemon_costs):.1f} CPU-ms a round.\n")


def main(names: list[str] | None = None) -> None:
    parts = {"crowd": crowd, "idle": idle, "retraining": retraining}
    for name in names or parts:
        parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])

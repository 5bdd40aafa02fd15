"""The business's page and endpoint on a live network: python -m benchmarks.page [ROWS]."""

import http.client
import json
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import pandas as pd
import psutil

from benchmarks.measure import show
from benchmarks.unattended import cpu, megabytes, train
from smallpool.synthetic import synthetic_customers
from tests.support.live import LiveNetwork, until
from tests.support.pages import form_of, upload

SHOP, CALLS, IDLE_SECONDS = "shop 01", 500, 30


def family_cpu(daemon: psutil.Process) -> float:
    return sum(map(cpu, (daemon, *daemon.children())))


def call_times(base: str, token: str, table: pd.DataFrame) -> list[float]:
    """Each row's, in ms, with the standard library's client, which adds little of its own."""
    connection, times = http.client.HTTPConnection(urlsplit(base).netloc), []
    for customer in json.loads(table.to_json(orient="records")):
        body, start = json.dumps({"customers": [customer]}).encode(), time.perf_counter()
        connection.request("POST", "/api/predict", body, {"Authorization": f"Bearer {token}"})
        assert json.load(connection.getresponse())["predictions"]
        times.append(1e3 * (time.perf_counter() - start))
    return times


def endpoint(base: str, token: str) -> None:
    table = synthetic_customers(1, CALLS + 1, seed=1).drop(columns=["shop", "churned"])
    first, *times = call_times(base, token, table)
    header = ["First call", "Fastest", "Median", "95th percentile"]
    show(f"One row, {CALLS} calls, in ms", header, [[first, *np.quantile(times, [0, 0.5, 0.95])]])


def large_file(base: str, token: str, daemon: psutil.Process, count: int) -> None:
    table, rows = synthetic_customers(1, count, seed=2).drop(columns=["shop", "churned"]), []
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=None) as client:
        client.follow_redirects = True
        steps = {
            "Add the file": lambda last: upload(client, table),
            "Confirm and rank": lambda last: client.post("/columns", data=form_of(last)),
            "Sort by gain": lambda last: client.get("/?value_column=monetary&cost=5&page=2"),
            "Search": lambda last: client.get("/?search=0042"),
            "One customer": lambda last: client.get("/customers/5"),
            "Export CSV": lambda last: client.get("/export.csv"),
        }
        last = client.get("/")
        for name, step in steps.items():
            before = family_cpu(daemon)
            last = step(last).raise_for_status()
            largest = max(map(megabytes, daemon.children()))
            rows.append([name, family_cpu(daemon) - before, round(largest)])
    show(f"{count:,} rows on the page", ["Step", "CPU-s", "Worker MB"], rows)


def main(rows: int = 100_000) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveNetwork(Path(folder), "--no-retrain", "--deadline", 900, rows=150) as live,
    ):
        train(live.launch())
        until(lambda: live.fact(SHOP, "local"), pause=1)
        daemon = live.processes[SHOP]
        until(lambda: not daemon.children(), pause=1)
        base, _, token = live.client(SHOP, "page").strip().partition("/?token=")
        endpoint(base, token)
        large_file(base, token, daemon, rows)
        before = cpu(daemon)
        time.sleep(IDLE_SECONDS)
        idle = [round(megabytes(daemon)), 100 * (cpu(daemon) - before) / IDLE_SECONDS]
        show("The daemon afterwards, idle", ["MB", "% of a core"], [idle])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

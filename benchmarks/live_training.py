"""The default model on fifteen client processes, over a slow line."""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.measure import run_smallpool, show
from benchmarks.page import call_times
from smallpool_client.files.drafting.draft import draft_schema
from tests.support.live import LiveNetwork, until
from tests.support.proxy import Proxy

DELAY = 0.05  # seconds, each way


def main(tables: dict[str, pd.DataFrame]) -> None:
    results = {name: _train(table) for name, table in tables.items()}
    header = ["Rows", "Rounds", "Seconds", "Most MB sent by a client", "AUC on new rows"]
    lines = [[name, *result[:4]] for name, result in results.items()]
    show(f"15 client processes, {1000 * DELAY:.0f} ms added each way", header, lines)
    header = ["Rows", "`smallpool --help`, seconds", "`client predict` on 100 rows, seconds"]
    header.append("One row through HTTP, ms")
    show(
        "Starting up, and predicting",
        header,
        [[name, *result[4:]] for name, result in results.items()],
    )


def _train(table: pd.DataFrame) -> list[object]:
    """The clock runs from `train` until every client has its model, and includes their imports."""
    old, new = table[:1500], table[1500:3000]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        schema = draft_schema(old, "y", "business")
        live = stack.enter_context(LiveNetwork(folder, "--no-retrain", schema=schema))
        live.serve()
        proxies = {}
        for name, own in old.groupby("business"):
            own.drop(columns="business").to_csv(live.data(name), index=False)
            proxy = Proxy(int(live.address.split(":")[1]), DELAY)
            proxies[name] = stack.enter_context(closing(proxy))
            live.join(name, "--address", proxy.address)
            live.start(name)
        until(lambda: live.online() == set(proxies), 600)
        start = time.perf_counter()
        live.coordinator("train")
        seconds = time.perf_counter() - start
        base, _, token = live.client("b0", "page").strip().partition("/?token=")
        calls = call_times(base, token, new[:300].drop(columns=["business", "y"]))
        for name in list(live.processes):
            live.stop(name)

        scored, predicting = [], []
        for name, own in new.groupby("business"):
            own.drop(columns=["business", "y"]).to_csv(folder / "new.csv", index=False)
            words = ("client", "predict", "new.csv", "--out", "scored.csv", "--home", name)
            predicting.append(run_smallpool(folder, *words).wall)
            scored.append(pd.read_csv(folder / "scored.csv").set_axis(own.index)["probability"])
        return [
            live.network.runs.latest(1)[0].step,
            f"{seconds:.0f}",
            f"{max(proxy.bytes_up for proxy in proxies.values()) / 1e6:.1f}",
            roc_auc_score(new["y"], pd.concat(scored).sort_index()),
            f"{statistics.median(run_smallpool(folder, '--help').wall for _ in range(5)):.2f}",
            f"{statistics.median(predicting):.2f}",
            f"{statistics.median(calls):.1f}",
        ]

"""
One masked round with 10 client processes: over gRPC, and over Flower.

Both sides start the same `--model linear --no-epsilon` training on the same homes, and stop after
three rounds of inference.

A round is timed from the program's query to its checked total, so it holds each member's work,
masks and durable storage. Keys are agreed, and workers started, before that.
"""

import asyncio
import json
import math
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import uuid
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import tomli_w
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from benchmarks.measure import show, synthetic
from smallpool.flower.federation import APP, last_words, local_federation
from smallpool.flower.post import GridPost
from smallpool.flower.relay import attend
from smallpool_client.answering.rules import Limits
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_server.operator.network import Network
from smallpool_server.rounds.driver import drive
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.service.coordinator import Coordinator
from smallpool_server.training.program import train
from smallpool_server.training.run import Program, Run
from smallpool_shared.host.service import until_first_ends
from smallpool_shared.queries.ep_update import EPUpdate
from smallpool_shared.wire.messages import digest
from tests.support.enrol import enrol

CLIENTS, ROUNDS = 10, 3
_PATIENCE = 900.0

Timing = tuple[str, int, float]  # the query's digest, the numbers in an answer, and seconds

app = ServerApp()


def first_rounds(program: Program[object]) -> Program[list[Timing]]:
    timings: list[Timing] = []
    query = next(program)
    while True:
        start = time.perf_counter()
        total = yield query
        if isinstance(query, EPUpdate):
            seconds = time.perf_counter() - start
            timings.append((digest(query.to_bytes()).hex(), query.size(), seconds))
        if len(timings) == ROUNDS:
            return timings
        query = program.send(total)


async def time_rounds(out: Path, coordinator: Coordinator) -> None:
    network, hub = coordinator.network, coordinator.hub
    async with asyncio.timeout(_PATIENCE):
        while len(hub.connections) < CLIENTS:
            await asyncio.sleep(0.2)
    config, authority = network.config(), network.authority.certificate
    run = Run(first_rounds(train(config.layout, config.settings, CLIENTS)))
    masked = MaskedRun(run, uuid.uuid4().hex, hub.connections, authority, quorum=CLIENTS)
    out.write_text(json.dumps(await drive(masked, hub, math.inf, _PATIENCE, lambda event: None)))


@app.main()
def on_superlink(grid: Grid, context: Context) -> None:
    network, post = Network(Path(str(context.run_config["home"]))), GridPost(grid)
    work = partial(time_rounds, network.home / "flower.json")
    asyncio.run(until_first_ends(post.collect(), attend(network, post, work)))


def on_grpc(network: Network, homes: list[Path]) -> list[Timing]:
    out = network.home / "grpc.json"
    with ExitStack() as stack:
        for home in homes:
            command = [sys.executable, "-m", "smallpool", "client", "run", "--home", str(home)]
            client = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(client.terminate)
        asyncio.run(Coordinator(network).serve(companions=[partial(time_rounds, out)]))
    return json.loads(out.read_text())


def on_flower(network: Network, homes: list[Path], folder: Path) -> list[Timing]:
    """The product's ClientApp, under this file's ServerApp."""
    project = tomllib.loads((APP / "pyproject.toml").read_text())
    project["tool"]["flwr"]["app"]["components"]["serverapp"] = "benchmarks.masked_round:app"
    (folder / "app").mkdir()
    (folder / "app" / "pyproject.toml").write_text(tomli_w.dumps(project))
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    with local_federation(folder / "flower", homes) as federation:
        log = federation.run({"home": str(network.home)}, folder / "app")
    if not (out := network.home / "flower.json").exists():
        raise RuntimeError(last_words(log))
    return json.loads(out.read_text())


def main() -> None:
    table = synthetic(CLIENTS)
    schema = draft_schema(table, "y", "business")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), {"model": "linear", "deadline": _PATIENCE, "epsilon": None}
        with closing(Network.create(folder / "network", schema, address, None, options)) as network:
            homes = []
            for business, own in table.groupby("business"):
                homes.append(folder / str(business))
                enrol(network, str(business), homes[-1], to_rows(own, schema), Limits(epsilon=None))
            grpc, flower = on_grpc(network, homes), on_flower(network, homes, folder)
    if [timing[0] for timing in grpc] != [timing[0] for timing in flower]:
        raise RuntimeError("The two transports did not ask the same queries.")
    seconds = [(ours[2], theirs[2]) for ours, theirs in zip(grpc, flower, strict=True)]
    rounds = {f"inference {number}": pair for number, pair in enumerate(seconds, 1)}
    rounds["median"] = tuple(map(statistics.median, zip(*seconds, strict=True)))
    show(
        f"One masked round: {CLIENTS} client processes, {grpc[0][1]:,} numbers in an answer",
        ["Round", "gRPC: wall s", "Flower: wall s", "Flower / gRPC"],
        [[label, *pair, f"{pair[1] / pair[0]:.0f}"] for label, pair in rounds.items()],
    )


if __name__ == "__main__":
    main()
